// The types of what the C++ side writes into a page. This file is not a module, so every module
// sees them. Times are in nanoseconds.

/** @typedef {{start: number, end: number}} Interval */

// A report: table_json.cpp.

/** @typedef {"text"|"id"|"count"|"decimal"|"percent"|"duration"|"time"|"bytes"|"rate"} ColumnType */
/** @typedef {{name: string, type: ColumnType, isHidden?: boolean}} Column */
/** @typedef {null | number | string | {text: string, label: string}} Cell */

/**
 * @typedef {object} TableData
 * @property {Column[]} columns
 * @property {Cell[][]} rows
 * @property {string} note
 */

// What `gpuprof analyze -f json` prints.

/** @typedef {{start_ns: number, end_ns: number}} Example */

/**
 * @typedef {object} GpuAccount
 * @property {number} span_ns
 * @property {number} start_ns
 * @property {number} busy_ns
 * @property {Record<string, number>} busy_by_kind
 * @property {Record<string, number>} busy_by_class
 * @property {Record<string, number>} idle_by_cause
 * @property {{region: string | null, idle_ns: number}[]} idle_by_region
 */

/**
 * @typedef {object} Finding
 * @property {string} id
 * @property {string} saving_text
 * @property {string | null} region_path
 * @property {string} evidence
 * @property {{text: string}} origin
 * @property {string} advice
 * @property {Example | null} example
 */

/**
 * @typedef {object} HotKernel
 * @property {string} name
 * @property {number} count
 * @property {number} total_ns
 * @property {number} median_ns
 * @property {number} percent
 * @property {{class: string | null, data_type: string | null}} inferred
 * @property {string | null} ncu
 * @property {string[]} ncu_notes
 */

/**
 * @typedef {object} Diagnosis
 * @property {string} verdict
 * @property {string} outlook
 * @property {{severity: string, message: string}[]} health
 * @property {GpuAccount[]} gpus
 * @property {{count: number, median_ns: number} | null} steps
 * @property {Finding[]} findings
 * @property {HotKernel[]} hot_kernels
 */

// A trace: trace_page.cpp.

/**
 * @typedef {object} Category From the TrackStyle of a kind of event.
 * @property {string} label
 * @property {string} rowTitle
 * @property {string} paint
 */

/**
 * @typedef {object} BoxName
 * @property {string} category
 * @property {string} text
 * @property {string} family What decides the colour.
 * @property {string} [label] A shorter text.
 */

/**
 * @typedef {object} RowData
 * @property {string} owner The title of its thread, if it has one.
 * @property {string} title
 * @property {string} kind
 * @property {number[]} edges Lane i has the boxes from edges[i] to edges[i + 1] - 1.
 */

/** @typedef {{title: string, count: number, block: number}} CounterData */

/**
 * @typedef {object} GroupData
 * @property {string} title
 * @property {string} subtitle
 * @property {boolean} isGpu
 * @property {number | null} account Into Diagnosis.gpus.
 * @property {RowData[]} rows
 * @property {CounterData[]} counters
 */

/** @typedef {{first: number, count: number, times: number, details: number}} BoxBlock */

/**
 * @typedef {object} ReportData
 * @property {string} section
 * @property {string} name
 * @property {string} title
 * @property {string} description
 * @property {number} block
 */

/**
 * @typedef {object} HeatMap From heat_map.cpp. In a large job, a cell has the slowest of several.
 * @property {string} noun "rank" or "GPU".
 * @property {string} unit "step" or "part".
 * @property {string} measure
 * @property {number} rankCount
 * @property {number} threshold Further above the median than this, a rank is slow.
 * @property {{first: number, last: number, median: number, start: number, end: number}[]} steps
 * @property {{first: number, last: number, host: string, cells: (number | null)[]}[]} ranks
 *   A cell is in thousandths of its step's median.
 * @property {number[]} slowest Places in `ranks`.
 * @property {string} timelines The ranks that the page has timelines of. Empty if it has all.
 * @property {[string, string][]} overview
 */

/** @typedef {number[]} FrameData Its number, its start, and then its time in each part. */

/**
 * @typedef {object} FrameStrip From frame_report.cpp.
 * @property {string[]} parts
 * @property {number} median
 * @property {FrameData[]} frames
 * @property {{index: number, text: string}[]} stutters
 */

/**
 * @typedef {object} TraceContents
 * @property {"trace"} page
 * @property {string} title
 * @property {Diagnosis} diagnosis
 * @property {[string, string][]} overview Labelled lines on the host, the modules, Python and the FLOPs.
 * @property {HeatMap | null} heatMap
 * @property {FrameStrip | null} frames
 * @property {{key: string, label: string}[]} causes
 * @property {Record<string, Category>} categories
 * @property {TableData} summary
 * @property {ReportData[]} reports
 * @property {BoxName[]} names
 * @property {GroupData[]} groups
 * @property {number | null} pathBlock A byte for each box: 1 if it is on the critical path.
 * @property {BoxBlock[]} boxBlocks
 */

// Two runs: comparison_page.cpp.

/**
 * @typedef {object} Comparison What `gpuprof diff -f json` prints.
 * @property {{basis: "step" | "run", base_ns: number, new_ns: number, notes: string[]}} elapsed
 * @property {{path: string}} base
 * @property {{path: string}} new
 * @property {boolean} per_step
 * @property {string[]} warnings
 * @property {{name: string, base_ns: number, new_ns: number}[]} totals
 */

/**
 * @typedef {object} StripData A step or a run, in equal columns.
 * @property {number} duration
 * @property {[number, number][][]} columns Each has the numbers of its components, and their times.
 */

/** @typedef {{label: string, paint: string}} Component What elapsed time is spent on. */
/** @typedef {{label: string, name: string, change: number, component: number | null}} CauseLine */

/**
 * @typedef {object} DiffContents
 * @property {"diff"} page
 * @property {string} headline
 * @property {string[]} failures Of the gate.
 * @property {Component[]} components
 * @property {CauseLine[]} waterfall
 * @property {StripData[]} strips
 * @property {string[]} summary
 * @property {Comparison} comparison
 * @property {{title: string, table: TableData}[]} tables
 */
