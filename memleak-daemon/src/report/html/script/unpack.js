// Reads what pack.rs wrote. Values that were equal come back as one, so none may be changed.

/** @param {{ texts: string[], values: string }} packed @returns {Promise<any>} */
export async function unpack({ texts, values }) {
  const deflated = new Blob([Uint8Array.from(atob(values), (c) => c.charCodeAt(0))]);
  const json = await new Response(deflated.stream().pipeThrough(new DecompressionStream("deflate"))).json();
  /** @type {unknown[]} */
  const earlier = [];
  /** @param {any} value @returns {any} */
  const read = (value) => {
    if (typeof value === "string") return value[0] === "t" ? texts[Number(value.slice(1))] : earlier[Number(value)];
    if (!Array.isArray(value)) return value;
    const items = value.slice(1).map(read);
    /** @type {string[] | false} */
    const keys = value[0] !== null && items.pop();
    earlier.push(keys ? Object.fromEntries(keys.map((key, at) => [key, items[at]])) : items);
    return earlier.at(-1);
  };
  return read(json);
}
