import { CallTree } from '../../profile/call-tree.ts';
import { isWarmUp, observationsOf, someOf } from '../../profile/compare/design.ts';
import type { Load, Method, Side } from '../../profile/compare/model.ts';
import { Tally } from '../../profile/compare/tally.ts';
import { FrameTable } from '../../profile/frame-table.ts';
import { FunctionTotals } from '../../profile/function-totals.ts';
import { groupBy } from '../../profile/lists.ts';
import { SECOND_MS } from '../../profile/time.ts';
import { decodeFunctionTable } from '../codecs/function-table.ts';
import { type Counts, sumCounts } from '../counts.ts';
import type { Queries } from '../database.ts';
import { FINE_TOTALS_SPAN_MS, LEAST_SHARE, sampleInstanceTotals } from '../instance-totals.ts';
import type { Checkpoint, SampleReader } from '../read/sample-reader.ts';
import { listWindows } from '../windows.ts';
import { byService, type Census, type Jvm } from './census.ts';

/** What one side may read. */
export interface SideBudget {
  jvms: number;
  windows: number;
}

/** What the observations of a side hold. */
export interface Observed extends Pick<Side, 'observed' | 'tree'> {
  jvms: number;
  windows: number;
}

/** An import that does not say how long it took is stored as lasting a millisecond. */
export function isTimed({ jvms }: Census): boolean {
  return jvms.every(({ durationMs, windows }) => durationMs > windows);
}

export function loadsOf({ jvms, quietMs }: Census, inSeconds: boolean): Load[] {
  const quiet = inSeconds ? quietMs.map((durationMs) => ({ weight: 0, durationMs, windows: 0 })) : [];
  return [...jvms, ...quiet].map(({ weight, durationMs, windows }) => ({
    weight,
    exposure: inSeconds ? durationMs / SECOND_MS : windows,
  }));
}

function someJvms({ jvms }: Census, limit: number): Jvm[] {
  return someOf(jvms, ({ seriesIds }) => seriesIds[0], limit);
}

/** Reads the two sides of one comparison JVM by JVM, and gives their functions keys by name. */
export class SideReader {
  readonly table = new FrameTable();
  /** By service id and function number. */
  private readonly keys = new Map<number, Map<number, number>>();

  constructor(
    private readonly sql: Queries,
    private readonly samples: SampleReader,
    private readonly checkpoint: Checkpoint,
  ) {}

  /** Adds a service's function table to one that is keyed by name. */
  async addTotals(
    target: FunctionTotals,
    serviceId: number,
    totals: FunctionTotals,
    sign = 1,
  ): Promise<FunctionTotals> {
    const numbers = totals.keys();
    const keyOf = await this.naming(serviceId, numbers);
    for (const number of numbers) target.add(keyOf(number), sign * totals.self[number], sign * totals.total[number]);
    return target;
  }

  async addTree(target: CallTree, serviceId: number, tree: CallTree): Promise<void> {
    const keyOf = await this.naming(serviceId, tree.distinctKeys());
    // A service has each name once, so only paths of different services can meet.
    const isFirst = target.size === 1;
    target.graft(tree, (number, parent) =>
      isFirst ? target.newChild(parent, keyOf(number)) : target.child(parent, keyOf(number)),
    );
    await this.checkpoint(target.bytes);
  }

  /** From windows, which leave out no function: all of them if the budget allows, else an even spread. */
  async fromWindows(census: Census, method: Method, budget: SideBudget): Promise<Observed> {
    const jvms = sumCounts(census.jvms).windows <= budget.windows ? census.jvms : someJvms(census, budget.jvms);
    const share = budget.windows / sumCounts(jvms).windows;
    const side: Observed = { observed: new Tally(), tree: new CallTree(), jvms: 0, windows: 0 };
    for (const [{ id: serviceId, lastSerial }, ofService] of byService(jvms)) {
      const owners = { seriesIds: ofService.flatMap(({ seriesIds }) => seriesIds) };
      const filter = {
        serviceId,
        owners,
        range: census.range,
        throughSerial: lastSerial,
        share: share < 1 ? share : undefined,
      };
      const bySeries = groupBy(
        await listWindows(this.sql, filter, Number.MAX_SAFE_INTEGER),
        ({ seriesId }) => seriesId,
      );
      const byJvm = ofService.map(({ seriesIds, runStartMs }) =>
        seriesIds
          .flatMap((id) => bySeries.get(id) ?? [])
          .filter((window) => !isWarmUp(window, runStartMs, census.warmUpMs)),
      );
      // First, as it loads the stacks of all JVMs in a few large reads.
      await this.addTree(
        side.tree,
        serviceId,
        await this.samples.tree(serviceId, byJvm.flat(), { checkpoint: this.checkpoint }),
      );
      await this.observe(side, serviceId, byJvm, method, async (windows) =>
        this.samples.functionTotals(serviceId, await this.samples.tree(serviceId, windows)),
      );
    }
    return side;
  }

  /** From about `rows` instance totals. They lack light functions, the newest windows, the range's edges, and callers. */
  async fromTotals(census: Census, method: Method, maxJvms: number, rows: number): Promise<Observed> {
    const jvms = someJvms(census, maxJvms);
    const side: Observed = { observed: new Tally(), tree: new CallTree(), jvms: 0, windows: 0 };
    for (const [{ id: serviceId }, ofService] of byService(jvms)) {
      const warmFromMs = ofService.flatMap(({ seriesIds, runStartMs }) =>
        seriesIds.map(() => (runStartMs === null || census.warmUpMs === 0 ? 0 : runStartMs + census.warmUpMs)),
      );
      const filter = { serviceId, range: census.range, seriesIds: ofService.flatMap(({ seriesIds }) => seriesIds) };
      const stored = await sampleInstanceTotals(this.sql, filter, Math.ceil(rows / jvms.length), warmFromMs);
      // A row of an hour was cut twice: in its parts, and as a whole.
      const cuts = stored.some(({ spanMs }) => spanMs > FINE_TOTALS_SPAN_MS) ? 2 : 1;
      side.observed.omittedShare = Math.max(side.observed.omittedShare, cuts * LEAST_SHARE);
      const bySeries = groupBy(stored, ({ seriesId }) => seriesId);
      const byJvm = ofService.map(({ seriesIds }) => seriesIds.flatMap((id) => bySeries.get(id) ?? []));
      await this.observe(side, serviceId, byJvm, method, async (parts) => {
        const totals = new FunctionTotals();
        for (const { functions } of parts) decodeFunctionTable(functions, totals);
        return totals;
      });
    }
    return side;
  }

  private async observe<Part extends Counts & { startMs: number }>(
    side: Observed,
    serviceId: number,
    byJvm: Part[][],
    method: Method,
    totalsOf: (parts: Part[]) => Promise<FunctionTotals>,
  ): Promise<void> {
    side.jvms += byJvm.filter((parts) => parts.length > 0).length;
    for (const parts of byJvm.flatMap((ofJvm) => observationsOf(ofJvm, method))) {
      const counts = sumCounts(parts);
      side.windows += counts.windows;
      side.observed.add({
        ...counts,
        functions: await this.addTotals(new FunctionTotals(), serviceId, await totalsOf(parts)),
      });
      await this.checkpoint(side.tree.bytes);
    }
  }

  private async naming(serviceId: number, numbers: number[]): Promise<(number: number) => number> {
    const keys = this.keys.get(serviceId) ?? new Map<number, number>();
    this.keys.set(serviceId, keys);
    const missing = numbers.filter((number) => !keys.has(number));
    const names = await this.samples.names(serviceId, missing);
    for (const number of missing) keys.set(number, this.table.keyOf(names.get(number)));
    return (number) => keys.get(number) ?? 0;
  }
}
