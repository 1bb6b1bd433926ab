import { parseJson, readBlock } from "./data/blocks.js";
import { showDiff } from "./pages/diff_page.js";
import { helpButton } from "./widgets/help.js";
import { overviewTab } from "./pages/overview_tab.js";
import { Session } from "./data/session.js";
import { showShell } from "./widgets/shell.js";
import { tablesTab } from "./pages/tables_tab.js";
import { timelineTab } from "./pages/timeline_tab.js";
import { Trace } from "./data/trace.js";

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
