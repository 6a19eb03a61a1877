import { TRIMMED_KEY } from '../../profile/call-tree.ts';
import { chunksOf } from '../../profile/lists.ts';
import { FRAME_KINDS, isTag, TRIMMED } from '../../profile/model.ts';
import { withRoom } from '../../profile/pair-table.ts';
import { opaqueId, type Queries, StaleError } from '../database.ts';
import { nameHash } from '../write/function-writer.ts';

const KEYS_A_READ = 50_000;
/** A number, 8 bytes of the name's hash, and a kind. */
const ROW_BYTES = 14;
const [UNLOADED, FUNCTION, TAG] = [0, 1, 2];

/** What tells a service's functions from those of other services, at a small part of the cost of their names. */
export class FunctionKeys {
  /** Two words of each name's hash, by function number. */
  hashes = new Int32Array(0);
  private states = new Int32Array(0);

  constructor(
    private readonly sql: Queries,
    private readonly serviceId: number,
  ) {
    this.set(TRIMMED_KEY, nameHash(TRIMMED.name), 0, FUNCTION);
  }

  get bytes(): number {
    return this.hashes.byteLength + this.states.byteLength;
  }

  async load(numbers: number[]): Promise<void> {
    const missing = new Set(numbers.filter((number) => (this.states[number] ?? UNLOADED) === UNLOADED));
    for (const chunk of chunksOf([...missing], KEYS_A_READ)) {
      const [{ rows }] = await this.sql<{ rows: Buffer | null }[]>`
        select string_agg(int4send(number) || substring(name_hash for 8) || int2send(kind), '') as rows from functions
        where service_id = ${opaqueId(this.sql, this.serviceId)} and number = any(${chunk}::int[])`;
      if (rows?.length !== chunk.length * ROW_BYTES) throw new StaleError('The service was deleted while it was read.');
      for (let at = 0; at < rows.length; at += ROW_BYTES) {
        this.set(rows.readInt32BE(at), rows, at + 4, isTag(FRAME_KINDS[rows.readInt16BE(at + 12)]) ? TAG : FUNCTION);
      }
    }
  }

  /** Only for a number that has been loaded. */
  readonly isTag = (number: number): boolean => this.states[number] === TAG;

  private set(number: number, bytes: Buffer, hashAt: number, state: number): void {
    this.states = withRoom(this.states, number + 1);
    this.hashes = withRoom(this.hashes, 2 * number + 2);
    this.states[number] = state;
    this.hashes[2 * number] = bytes.readInt32LE(hashAt);
    this.hashes[2 * number + 1] = bytes.readInt32LE(hashAt + 4);
  }
}
