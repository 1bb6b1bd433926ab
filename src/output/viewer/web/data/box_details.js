// Reads what box_details.cpp wrote.

import { NumberReader, parseJson, readBlock } from "./blocks.js";

/**
 * @typedef {object} Details
 * @property {Record<string, string | number>} values
 * @property {number} correlation Zero for none.
 * @property {number} partner An operation's launch, a launch's operation, a projected range, or -1.
 * @property {number[]} regions The boxes of the ranges that an operation was launched in.
 */

/**
 * A payload refers to its long strings, which a block holds once.
 * @param {Details["values"]} values
 * @param {Record<string, string>} strings
 */
function withLongStrings(values, strings) {
  if (typeof values.data !== "string") return values;
  return { ...values, data: values.data.replace(/\{"\$string":(\d+)\}/g, (_, id) => JSON.stringify(strings[id])) };
}

/** @param {BoxBlock} block @returns {Promise<(box: number) => Details>} */
async function unpack(block) {
  const reader = new NumberReader(await readBlock(block.details));
  const valueSets = reader.column(block.count);
  const correlations = reader.stepColumn(block.count);
  const partners = reader.stepColumn(block.count);
  /** @type {number[]} */
  const previous = [];
  const regions = Array.from(reader.column(block.count), (count) =>
    Array.from({ length: count }, (_, depth) =>
      (previous[depth] = (previous[depth] || 0) + reader.nextStep())));
  const values = parseJson(reader.rest());
  const strings = values.pop();
  return (box) => {
    const i = box - block.first;
    return {
      values: withLongStrings(values[valueSets[i]], strings),
      correlation: correlations[i], partner: partners[i], regions: regions[i],
    };
  };
}

/** @type {{block: BoxBlock, unpacked: ReturnType<unpack>} | null} */
let latest = null;

/** @param {TraceContents} contents @param {number} box */
export async function detailsOf(contents, box) {
  const block = contents.boxBlocks[Math.floor(box / contents.boxBlocks[0].count)];
  if (!latest || latest.block !== block) latest = { block, unpacked: unpack(block) };
  return (await latest.unpacked)(box);
}
