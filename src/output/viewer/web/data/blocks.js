// Unpacks the blocks of data that page.cpp put in the page.

/** @param {string} text @returns {Uint8Array} */
function fromBase64(text) {
  const native = Reflect.get(Uint8Array, "fromBase64");
  if (native) return native(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; ++i) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {number | "contents"} name */
export async function readBlock(name) {
  const element = document.getElementById(`block-${name}`);
  // A line break follows every whole block.
  if (!element || !element.nextSibling) throw new Error("the file is cut short");
  const inflater = new (Reflect.get(window, "DecompressionStream"))("deflate");
  const writer = inflater.writable.getWriter();
  // A failure here also fails the reading below.
  writer.write(fromBase64(element.textContent || "")).then(() => writer.close()).catch(() => {});
  return new Uint8Array(await new Response(inflater.readable).arrayBuffer());
}

/** @param {Uint8Array} bytes */
export function parseJson(bytes) {
  return JSON.parse(new TextDecoder().decode(bytes));
}

/** @param {number} block @returns {Promise<TableData>} */
export async function readTable(block) {
  return parseJson(await readBlock(block));
}

/** Reads what a NumberColumn wrote. Bit operators would stop at 32 bits, so it multiplies. */
export class NumberReader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  next() {
    let value = 0;
    for (let factor = 1; ; factor *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * factor;
      if (!(byte >= 128)) return value;
    }
  }

  nextStep() {
    const isNegative = this.bytes[this.at] & 1;
    const value = this.next();
    return isNegative ? -(value + 1) / 2 : value / 2;
  }

  /** @param {number} count */
  column(count) {
    return Float64Array.from({ length: count }, () => this.next());
  }

  /**
   * The running total of steps.
   * @param {number} count
   */
  stepColumn(count) {
    let value = 0;
    return Float64Array.from({ length: count }, () => (value += this.nextStep()));
  }

  rest() {
    return this.bytes.subarray(this.at);
  }
}
