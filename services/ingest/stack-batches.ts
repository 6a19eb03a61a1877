import type { FunctionInfo } from '../../profile/model.ts';
import type { NewWindow, SuppliedStack } from '../../store/write/new-window.ts';

/** Stacks in one transaction: a fraction of a second, even for the embedded database. */
export const BATCH_STACKS = 4000;

/** Gives stacks a table of only their own functions, since the writer looks up all that a table has. */
function withOwnFunctions(stacks: SuppliedStack[]): SuppliedStack[] {
  const functions: FunctionInfo[] = [];
  const indexesByTable = new Map<FunctionInfo[], Int32Array>();
  return stacks.map((stack) => {
    if (!Array.isArray(stack.functions)) return stack;
    const indexes = indexesByTable.get(stack.functions) ?? new Int32Array(stack.functions.length).fill(-1);
    indexesByTable.set(stack.functions, indexes);
    const frames: number[] = [];
    for (let i = 0; i < stack.frames.length; i += 2) {
      const index = stack.frames[i];
      if (indexes[index] < 0) indexes[index] = functions.push(stack.functions[index]) - 1;
      frames.push(indexes[index], stack.frames[i + 1]);
    }
    return { functions, frames };
  });
}

/** The distinct stacks of windows of one day, in batches, each dressed as a window of that day. */
export function* stackBatches(windows: NewWindow[]): Generator<NewWindow> {
  const seen = new Set<SuppliedStack>();
  const [ids, stacks]: [bigint[], SuppliedStack[]] = [[], []];
  const batch = (): NewWindow => ({
    ...windows[0],
    stackIds: BigInt64Array.from(ids.splice(0)),
    supplied: new Map(withOwnFunctions(stacks.splice(0)).entries()),
  });
  for (const { stackIds, supplied } of windows) {
    for (let position = 0; position < stackIds.length; position++) {
      const stack = supplied.get(position);
      if (!stack || seen.has(stack)) continue;
      seen.add(stack);
      ids.push(stackIds[position]);
      if (stacks.push(stack) === BATCH_STACKS) yield batch();
    }
  }
  if (stacks.length > 0) yield batch();
}
