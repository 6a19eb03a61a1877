import { ByteWriter } from '../../profile/bytes.ts';
import { chunksOf } from '../../profile/lists.ts';
import { decodeFrames } from '../codecs/frames.ts';
import { opaqueId, type Queries, StaleError } from '../database.ts';
import type { FunctionKeys } from './function-keys.ts';
import type { StackWeights } from './stack-weights.ts';

const STACKS_A_READ = 20_000;

/** One function's weight, in all and by line. */
export class LineTotals {
  total = 0;
  readonly byLine = new Map<number, { self: number; total: number }>();

  constructor(
    private readonly sql: Queries,
    private readonly checkpoint: () => Promise<void>,
  ) {}

  /** Adds stacks of one service and day. Only those that may hold the function leave Postgres. */
  async add(
    { serviceId, day, keys }: { serviceId: number; day: number; keys: FunctionKeys },
    functionNumber: number,
    { numbers, weights }: StackWeights,
  ): Promise<void> {
    const { sql } = this;
    const packed = new ByteWriter().varint(functionNumber).finish();
    const weightOf = new Map(Array.from(numbers, (number, index) => [number, weights[index]]));
    for (const chunk of chunksOf(Array.from(numbers), STACKS_A_READ)) {
      const rows = await sql<{ number: number; frames: Uint8Array | null }[]>`
        select number, case when position(${packed}::bytea in frames) > 0 then frames end as frames from stacks
        where service_id = ${opaqueId(sql, serviceId)} and day = ${day} and number = any(${chunk}::int[])`;
      if (rows.length < chunk.length) throw new StaleError('Stacks expired while they were read.');
      const calls = rows.flatMap(({ number, frames }) =>
        frames ? { ...callsIn(frames, functionNumber), weight: weightOf.get(number) ?? 0 } : [],
      );
      await keys.load(calls.flatMap(({ callee }) => callee ?? []));
      for (const { lines, callee, weight } of calls)
        this.addStack(lines, callee === undefined || keys.isTag(callee), weight);
      await this.checkpoint();
    }
  }

  private addStack(lines: number[], isLeaf: boolean, weight: number): void {
    if (lines.length > 0) this.total += weight;
    for (const line of new Set(lines)) {
      const { self, total } = this.byLine.get(line) ?? { self: 0, total: 0 };
      this.byLine.set(line, { self: self + (isLeaf && line === lines.at(-1) ? weight : 0), total: total + weight });
    }
  }
}

/** The lines at which a stack is in a function, outermost first, and what the innermost of them calls. */
function callsIn(frames: Uint8Array, functionNumber: number): { lines: number[]; callee?: number } {
  const lines: number[] = [];
  let callee: number | undefined;
  decodeFrames(frames, (number, line) => {
    if (number === functionNumber) {
      lines.push(line);
      callee = undefined;
    } else if (lines.length > 0) callee ??= number;
  });
  return { lines, callee };
}
