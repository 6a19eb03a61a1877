/** Splits a list, so that no statement or step grows with its input. */
export function* chunksOf<Item>(items: Item[], size = 10_000): Generator<Item[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/** The same for items that differ in size. A chunk ends with the item that fills it. */
export function* chunksBy<Item>(items: Item[], sizeOf: (item: Item) => number, size: number): Generator<Item[]> {
  for (let start = 0, end = 0; start < items.length; start = end) {
    for (let filled = 0; end < items.length && filled < size; end++) filled += sizeOf(items[end]);
    yield items.slice(start, end);
  }
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
