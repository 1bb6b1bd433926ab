// Stretches of time, and searches in sorted times.

/** @param {Interval} interval */
export function lengthOf(interval) {
  return interval.end - interval.start;
}

/** @param {Interval} interval @param {number} length */
export function centred(interval, length) {
  const middle = (interval.start + interval.end) / 2;
  return { start: middle - length / 2, end: middle + length / 2 };
}

/**
 * The shortest interval that holds them all.
 * @param {Interval[]} intervals
 */
export function hull(intervals) {
  return intervals.reduce((a, b) =>
    ({ start: Math.min(a.start, b.start), end: Math.max(a.end, b.end) }));
}

/**
 * Where `time` is in a picture of `view`.
 * @param {number} time
 * @param {Interval} view
 * @param {number} width
 */
export function xOf(time, view, width) {
  return (time - view.start) / lengthOf(view) * width;
}

/** @param {number} x @param {Interval} view @param {number} width */
export function timeAt(x, view, width) {
  return view.start + x / width * lengthOf(view);
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/**
 * The first index from `first` whose value is at least `value`, or `last`.
 * @param {ArrayLike<number>} sorted
 * @param {number} value
 * @param {number} first
 * @param {number} last
 */
export function lowerBound(sorted, value, first = 0, last = sorted.length) {
  while (first < last) {
    const middle = (first + last) >>> 1;
    if (sorted[middle] < value) first = middle + 1;
    else last = middle;
  }
  return first;
}

/**
 * The same, and faster where the answer is near `first`.
 * @param {Float64Array} sorted
 * @param {number} value
 * @param {number} first
 * @param {number} last
 */
export function gallop(sorted, value, first, last) {
  let step = 1;
  for (; first + step < last && sorted[first + step - 1] < value; step *= 2) first += step;
  return lowerBound(sorted, value, first, Math.min(last, first + step));
}
