import { parseJson, readBlock } from "./blocks.js";
import { showDiff } from "./diff_page.js";
import { helpButton } from "./help.js";
import { overviewTab } from "./overview_tab.js";
import { Session } from "./session.js";
import { showShell } from "./shell.js";
import { tablesTab } from "./tables_tab.js";
import { timelineTab } from "./timeline_tab.js";
import { Trace } from "./trace.js";

/** @param {TraceContents} contents */
async function showTrace(contents) {
  const session = new Session(await Trace.load(contents));
  showShell(session.state, contents.title, [
    { key: "overview", label: "Overview", create: () => overviewTab(session) },
    { key: "timeline", label: "Timeline", create: () => timelineTab(session) },
    { key: "tables", label: "Tables", create: () => tablesTab(session) },
  ], helpButton());
}

async function start() {
  const status = /** @type {HTMLElement} */ (document.getElementById("status"));
  try {
    if (!("DecompressionStream" in window)) throw new Error("it needs a browser from 2023 or later");
    /** @type {TraceContents | DiffContents} */
    const contents = parseJson(await readBlock("contents"));
    if (contents.page === "diff") showDiff(contents);
    else await showTrace(contents);
    status.remove();
  } catch (error) {
    status.textContent = `The page cannot be shown: ${error instanceof Error ? error.message : error}.`;
  }
}

start();
