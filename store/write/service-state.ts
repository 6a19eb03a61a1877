import { randomBytes } from 'node:crypto';
import type { FunctionInfo } from '../../profile/model.ts';
import type { TimeRange } from '../../profile/time.ts';
import { decodeNames } from '../codecs/name-blob.ts';
import type { NewStacks } from '../codecs/stack-blob.ts';
import type { Queries } from '../database.ts';
import { dayStartMs } from '../days.ts';
import { NameIndex, nameBlocksFrom, splitNameBlocks } from '../function-names.ts';
import { holdsCommit, type Service } from '../services.ts';
import { newStacksBetween, splitNewStacks } from '../windows.ts';
import type { NumberCache } from './number-cache.ts';

/** Frames and nodes. A query holds a whole dictionary, so the next commit starts another. */
const MAX_DICTIONARY_SIZE = 4_000_000;
/** Of what other writers have added. Past it, storing the stacks in use again costs less than learning them all. */
const MAX_LEARNED = 1_000_000;
/** The newest, beside those that a commit needs. After an outage, daemons send many days at once. */
const KEPT_DAYS = 8;

/** A row of `service_days`. */
export interface DayUsage {
  day: number;
  stacks: number;
  newSeries: number;
  newFunctions: number;
  newPools: number;
  newEndpoints: number;
  overQuotaWindows: number;
  movedWindows: number;
  bytes: number;
  dictionary: number;
  frames: number;
  nodes: number;
}

/** What one process knows of one dictionary. Senders may use the numbers that it gave them for as long as it lives. */
export class Numbering {
  readonly id = randomBytes(8).readBigUInt64LE() | 1n;
  /** Of the cache: from (function, line) to frame, and from (parent, frame) to node. */
  readonly frameScope: number;
  readonly nodeScope: number;
  /** When the windows start that it serves. */
  readonly range: TimeRange;
  /** Cleared when another writer has committed. */
  isCurrent = true;

  constructor(
    private readonly cache: NumberCache,
    serviceId: number,
    public usage: DayUsage,
  ) {
    this.frameScope = cache.newScope();
    this.nodeScope = cache.newScope();
    this.range = { fromMs: dayStartMs(serviceId, usage.day), toMs: dayStartMs(serviceId, usage.day + 1) };
  }

  get size(): number {
    return this.usage.frames + this.usage.nodes;
  }

  learn({ firstFrame, functions, lines, nodes }: NewStacks): void {
    const { cache, frameScope, nodeScope } = this;
    for (let i = 0; i < functions.length; i++) cache.set(frameScope, functions[i], lines[i], firstFrame + i);
    cache.nodes.add(nodeScope, nodes);
  }
}

function readUsage(sql: Queries, serviceId: number, days: number[]): Promise<DayUsage[]> {
  return sql<DayUsage[]>`
    select d.day, coalesce(stacks, 0) as stacks, coalesce(new_series, 0) as "newSeries",
      coalesce(new_functions, 0) as "newFunctions", coalesce(new_pools, 0) as "newPools",
      coalesce(new_endpoints, 0) as "newEndpoints",
      coalesce(over_quota_windows, 0) as "overQuotaWindows", coalesce(moved_windows, 0) as "movedWindows",
      coalesce(bytes, 0) as bytes, coalesce(dictionary, 0) as dictionary, coalesce(frames, 0) as frames,
      coalesce(nodes, 0) as nodes
    from unnest(${days}::int[]) d(day) left join service_days s on service_id = ${serviceId} and s.day = d.day`;
}

/** What a writer knows of a service as of one commit. It never holds what is not committed. */
export class ServiceState {
  readonly names = new NameIndex();
  /** The functions of the last block of names. */
  lastNames: FunctionInfo[] = [];
  readonly numberings = new Map<number, Numbering>();
  /** The tags that groups are known to have, each as the group's id, a space and the tag's name. */
  readonly groupTags = new Set<string>();
  /** Tells its series from those of a history that the database has lost. */
  readonly scope: number;
  /** Whether another writer has committed since the last look. */
  isShared = false;
  isBusy = false;

  constructor(
    public service: Service,
    readonly cache: NumberCache,
  ) {
    this.scope = cache.newScope();
  }

  /** Whether a commit for these days can be made from this alone. */
  isReadyFor(days: number[]): boolean {
    const isReady = (numbering?: Numbering): boolean => !!numbering?.isCurrent && numbering.size < MAX_DICTIONARY_SIZE;
    return this.names.count === this.service.functionCount && days.every((day) => isReady(this.numberings.get(day)));
  }

  /** Whether the database has kept all that this knows. */
  async leadsTo(sql: Queries, { id, mark }: Service): Promise<boolean> {
    if (id !== this.service.id || mark === this.service.mark) return id === this.service.id;
    const [{ isHeld }] = await sql<{ isHeld: boolean }[]>`select ${holdsCommit(sql, id, this.service)} as "isHeld"`;
    return isHeld;
  }

  /** Reads what others have committed. The service must be locked. */
  async catchUp(sql: Queries, service: Service, days: number[]): Promise<void> {
    this.isShared = service.mark !== this.service.mark;
    this.service = service;
    for (const numbering of this.numberings.values()) numbering.isCurrent &&= !this.isShared;
    const others = [...this.numberings.keys()].filter((day) => !days.includes(day)).sort((a, b) => b - a);
    for (const day of others.slice(KEPT_DAYS)) this.numberings.delete(day);
    if (this.names.count < service.functionCount) {
      const from = this.names.count - this.lastNames.length + 1;
      const [{ value }] = await sql`select ${nameBlocksFrom(sql, service.id, from)} as value`;
      for (const { first, names } of splitNameBlocks(value)) {
        this.lastNames = decodeNames(names);
        this.names.add(first, this.lastNames);
      }
    }
    const behind = days.filter((day) => !this.isReadyFor([day]));
    for (const stored of behind.length > 0 ? await readUsage(sql, service.id, behind) : []) {
      const isFull = stored.frames + stored.nodes >= MAX_DICTIONARY_SIZE;
      await this.catchUpOn(
        sql,
        isFull ? { ...stored, dictionary: stored.dictionary + 1, frames: 0, nodes: 0 } : stored,
      );
    }
  }

  private async catchUpOn(sql: Queries, usage: DayUsage): Promise<void> {
    const { id } = this.service;
    let numbering = this.numberings.get(usage.day);
    const size = usage.frames + usage.nodes;
    // Retention can take a day away, and be raised again.
    if (numbering?.usage.dictionary !== usage.dictionary || numbering.size > size)
      numbering = new Numbering(this.cache, id, { ...usage, frames: 0, nodes: 0 });
    if (numbering.size < size) {
      const value = newStacksBetween(sql, id, usage, numbering.size, Math.min(size, numbering.size + MAX_LEARNED));
      for (const added of splitNewStacks((await sql`select ${value} as value`)[0].value)) numbering.learn(added);
    }
    numbering.usage = usage;
    numbering.isCurrent = true;
    this.numberings.set(usage.day, numbering);
  }
}
