import { TRIMMED_KEY } from '../../profile/call-tree.ts';
import { chunksOf } from '../../profile/lists.ts';
import { FRAME_KINDS, type FunctionInfo, TRIMMED } from '../../profile/model.ts';
import { opaqueId, type Queries, StaleError } from '../database.ts';
import { nameHash } from '../write/function-writer.ts';

/** The functions of one service that have been asked for so far, by number. */
export class FunctionNames {
  bytes = 1;
  private readonly byNumber = new Map<number, FunctionInfo>([[TRIMMED_KEY, TRIMMED]]);

  constructor(
    private readonly sql: Queries,
    private readonly serviceId: number,
  ) {}

  async load(numbers: Iterable<number>): Promise<void> {
    const missing = new Set<number>();
    for (const number of numbers) if (!this.byNumber.has(number)) missing.add(number);
    for (const chunk of chunksOf([...missing])) {
      const rows = await this.sql<{ number: number; name: string; file: string; kind: number }[]>`
        select number, name, file, kind from functions
        where service_id = ${opaqueId(this.sql, this.serviceId)} and number = any(${chunk}::int[])`;
      if (rows.length < chunk.length) throw new StaleError('The service was deleted while it was read.');
      for (const { number, name, file, kind } of rows) {
        this.byNumber.set(number, { name, file, kind: FRAME_KINDS[kind] ?? 'unknown' });
        this.bytes += name.length + file.length + 140;
      }
    }
  }

  /** Only for a number that has been loaded. */
  get(number: number): FunctionInfo {
    const info = this.byNumber.get(number);
    if (!info) throw new Error(`Function ${number} was not loaded.`);
    return info;
  }

  /** The function with this name, if the service has it; with no name, all of its thread pools. */
  async find(name: string | undefined): Promise<Map<number, FunctionInfo>> {
    const { sql } = this;
    const rows = await sql<{ number: number }[]>`
      select number from functions where service_id = ${opaqueId(sql, this.serviceId)}
        and ${name === undefined ? sql`kind = ${FRAME_KINDS.indexOf('thread')}` : sql`name_hash = ${nameHash(name)}`}`;
    await this.load(rows.map(({ number }) => number));
    return new Map(rows.map(({ number }) => [number, this.get(number)]));
  }
}
