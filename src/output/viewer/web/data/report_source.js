import { fullText } from "../widgets/format.js";

const NAME_COLUMNS = ["Name", "Function", "Operation", "Range"];

/**
 * The last column with that name, which is the one for machines if there are two.
 * @param {TableData} data
 * @param {string} name
 */
export function columnOf(data, name) {
  return data.columns.map((column) => column.name).lastIndexOf(name);
}

/**
 * A report, with its names in the first column. One that has a Depth is a tree.
 * @param {TableData} data
 * @param {(name: string) => (() => void) | null} linkTo
 * @returns {import("./table_order.js").Source}
 */
export function reportSource(data, linkTo = () => null) {
  const { columns, rows } = data;
  const depth = columnOf(data, "Depth");
  let shown = columns.flatMap((column, i) => (column.isHidden ? [] : [i]));
  let name = shown.find((i) => NAME_COLUMNS.includes(columns[i].name));
  if (depth >= 0) {
    // The terminal's column has the indent in its text. The page indents for itself.
    const indented = shown.find((i) => columns[i].type === "text");
    shown = shown.filter((i) => i !== indented);
    name = Math.max(...NAME_COLUMNS.map((each) => columnOf(data, each)));
  }
  const order = name === undefined ? shown : [name, ...shown.filter((i) => i !== name)];
  return {
    columns: order.map((i) => columns[i]),
    count: rows.length,
    cell: (row, column) => rows[row][order[column]],
    depths: depth < 0 ? undefined : rows.map((row) => Number(row[depth])),
    link: (row) => linkTo(fullText(rows[row][order[0]])),
    note: data.note,
  };
}
