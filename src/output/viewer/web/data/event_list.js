import { kindOf, labelOf, placeOf } from "./trace.js";

/**
 * Every event that overlaps a stretch of time.
 * @param {import("./session.js").Session} session
 * @param {Interval} time
 * @returns {import("./table_order.js").Source}
 */
export function eventSource(session, time) {
  const { trace } = session;
  const boxes = new Uint32Array(trace.countIn(trace.eventLanes, time));
  const lanes = new Uint32Array(boxes.length);
  let count = 0;
  trace.eventLanes.forEach((lane, i) => {
    const [first, last] = trace.boxesIn(lane, time);
    lanes.fill(i, count, count + last - first);
    for (let box = first; box < last; ++box) boxes[count++] = box;
  });
  const names = trace.contents.names.map((name) => ({ text: name.text, label: labelOf(name) }));
  const places = trace.eventLanes.map((lane) => placeOf(lane.row));
  /** @type {(Column & {of: (row: number) => Cell})[]} */
  const columns = [
    { name: "Name", type: "text", of: (row) => names[trace.names[boxes[row]]] },
    { name: "Start", type: "time", of: (row) => trace.starts[boxes[row]] },
    { name: "Duration", type: "duration", of: (row) => trace.ends[boxes[row]] - trace.starts[boxes[row]] },
    { name: "Kind", type: "text", of: (row) => kindOf(trace.nameOf(boxes[row])) },
    { name: "Where", type: "text", of: (row) => places[lanes[row]] },
  ];
  return {
    columns,
    count,
    cell: (row, column) => columns[column].of(row),
    link: (row) => () => session.reveal(boxes[row]),
  };
}
