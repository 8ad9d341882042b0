// A JavaScript number holds about 16 digits, and an id or a sum in a tool's input may have more.

declare global {
  interface JSON {
    parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): unknown;
    rawJSON(text: string): object;
  }
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const isLongInteger = (text: string) => /^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text));

function withNumbers(text: string, read: (source: string) => unknown): unknown {
  return JSON.parse(text, (_, value: unknown, context: { source: string }) =>
    typeof value === "number" ? read(context.source) : value,
  );
}

/** Reads an answer of the server, whose numbers are 64-bit floats or integers. A long integer becomes a `bigint`. */
export function parse(text: string): unknown {
  // A reviver makes parsing several times slower.
  if (!/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return withNumbers(text, (source) => (isLongInteger(source) ? BigInt(source) : Number(source)));
}

export function stringify(value: unknown) {
  return JSON.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? JSON.rawJSON(String(item)) : item));
}

/** JSON laid out for reading, with every number as it was written. Other text is left alone. */
export function indented(text: string) {
  try {
    const value = withNumbers(text, (source) => JSON.rawJSON(source));
    return JSON.stringify(value, null, 2);
  } catch {
    return text;
  }
}

/** What to send for a number that a person typed, or nothing if the server would round it. */
export function exactNumber(text: string): number | bigint | undefined {
  const value = Number(text);
  if (isLongInteger(text)) {
    const integer = BigInt(text);
    return integer >= -(2n ** 63n) && integer < 2n ** 64n ? integer : undefined;
  }
  const digitsOf = (number: string) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  return digitsOf(text) === digitsOf(String(value)) ? value : undefined;
}
