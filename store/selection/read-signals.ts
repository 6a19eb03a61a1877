import { INSTANCE_LABEL, type Labels, labelValue } from '../../profile/labels.ts';
import { DETAIL_LOSSES } from '../../profile/loss-causes.ts';
import { parseQuery } from '../../profile/selector.ts';
import { SIGNALS, SIGNALS_TYPE, SignalTotals } from '../../profile/signals.ts';
import { floorTo, parseRange, type TimeRange } from '../../profile/time.ts';
import { addStoredSignals, addWindowSignals, type SignalsRow } from '../codecs/signal-columns.ts';
import { readTotalsSignals } from '../instance-totals.ts';
import { readSummarySignals } from '../summaries.ts';
import { visitWindows } from '../windows.ts';
import { Buckets } from './buckets.ts';
import { findScope } from './match.ts';
import { fittingCount, type PlanOptions, summaryFilters, withPlans } from './read-plan.ts';
import { overBudget, type Reader } from './reader.ts';
import { type Scope, type SelectedService, withService } from './scope.ts';
import { chooseStep } from './steps.ts';

/** Of summaries or totals, in one statement. */
const MAX_ROWS = 500_000;
/** Services are read together while their groups and series, times the steps, are no more than this. */
const POINTS_A_READ = 50_000;
const TOTALS_BYTES = 600;
/** The share of the time that a signal may be unknown for before the answer says so. */
const NOTABLE_GAP = 0.05;

export interface SignalOptions {
  /** About the most steps. Default: 1. */
  points?: number;
  /** In place of `points`: the shortest step wanted. The step taken may be longer. */
  stepMs?: number;
  /** A group for each value of this label. */
  groupBy?: string;
  /** A group for each JVM, with all its labels. */
  byJvm?: boolean;
  /** Leave the groups' steps empty, which for many groups saves most of the memory. */
  wholeOnly?: boolean;
}

export interface SignalGroup {
  labels: Labels;
  /** For each step, unless no window with signals starts in it. */
  steps: (SignalTotals | undefined)[];
  whole: SignalTotals;
}

export interface SelectedSignals {
  range: TimeRange;
  stepMs: number;
  /** Step i is [edgesMs[i], edgesMs[i + 1]). */
  edgesMs: number[];
  all: SignalGroup;
  /** Those that have any signal. With no grouping, that is only `all`. */
  groups: SignalGroup[];
  warnings: string[];
}

type Owner = 'groupId' | 'seriesId';

/** One reading of signals into steps and groups. */
class Gathering {
  readonly edgesMs: number[];
  readonly all: SignalGroup;
  readonly groups = new Map<string, SignalGroup>();
  /** With signals or without. */
  windows = 0;
  private readonly originMs: number;
  private readonly owners = { groupId: new Map<number, SignalGroup>(), seriesId: new Map<number, SignalGroup>() };
  private stepsHeld = 0;

  constructor(
    private readonly reader: Reader,
    private readonly scope: Scope,
    private readonly options: SignalOptions,
    private readonly plan: PlanOptions & { stepMs: number },
  ) {
    this.edgesMs = new Buckets(scope.range, plan.stepMs).edgesMs;
    this.originMs = floorTo(scope.range.fromMs, plan.stepMs);
    this.all = { labels: {}, steps: this.edgesMs.slice(1).map(() => undefined), whole: new SignalTotals() };
    if (options.byJvm || options.groupBy) for (const selected of scope.services) this.makeGroups(selected);
  }

  async run(): Promise<void> {
    const pointsOf = ({ wholeGroups, series }: SelectedService): number =>
      (wholeGroups.length + series.length) * this.edgesMs.length;
    for (let rest = this.scope.services; rest.length > 0; ) {
      const count = fittingCount(rest, pointsOf, POINTS_A_READ);
      await this.read(rest.slice(0, count));
      rest = rest.slice(count);
      await this.reader.checkpoint(this.stepsHeld * TOTALS_BYTES);
    }
    for (const { steps, whole } of [this.all, ...this.groups.values()])
      for (const step of steps) if (step) whole.add(step);
  }

  private makeGroups({ service, wholeGroups, series }: SelectedService): void {
    const { byJvm, groupBy = '', wholeOnly } = this.options;
    for (const [owner, list] of [
      ['groupId', wholeGroups],
      ['seriesId', series],
    ] as const) {
      for (const { id, labels: own } of list) {
        const all = withService(service, own);
        const labels = byJvm ? all : { [groupBy]: labelValue(all, groupBy) };
        const key = byJvm ? `${owner} ${id}` : labels[groupBy];
        const steps = wholeOnly ? [] : Array<SignalTotals | undefined>(this.edgesMs.length - 1).fill(undefined);
        const group = this.groups.get(key) ?? { labels, steps, whole: new SignalTotals() };
        this.groups.set(key, group);
        this.owners[owner].set(id, group);
      }
    }
    this.reader.checkMemory(this.groups.size * (TOTALS_BYTES + (wholeOnly ? 0 : 8 * this.edgesMs.length)));
  }

  private read(services: SelectedService[]): Promise<void> {
    return withPlans(this.reader, services, this.scope.range, this.plan, async (sql, plans) => {
      const addStored = (owner: Owner, rows: SignalsRow[]): void => {
        if (rows.length > MAX_ROWS) throw overBudget(`reads more than ${MAX_ROWS} summaries of signals`);
        for (const row of rows) {
          this.windows += row.windows;
          if (row.signals) this.add(owner, row.ownerId, row, addStoredSignals);
        }
      };
      for (const filter of summaryFilters(plans))
        addStored('groupId', await readSummarySignals(sql, filter, MAX_ROWS + 1));
      for (const filter of plans.flatMap(({ totals }) => totals))
        addStored('seriesId', await readTotalsSignals(sql, filter, MAX_ROWS + 1));
      await visitWindows(
        sql,
        plans.flatMap(({ windows }) => windows),
        (window, { owners }) => {
          const owner = owners && 'seriesIds' in owners ? 'seriesId' : 'groupId';
          this.windows++;
          if (window.signals) this.add(owner, window[owner], window, addWindowSignals);
        },
      );
    });
  }

  private add<Row extends { startMs: number }>(
    owner: Owner,
    id: number,
    row: Row,
    addTo: (totals: SignalTotals, row: Row) => void,
  ): void {
    const step = Math.floor((row.startMs - this.originMs) / this.plan.stepMs);
    addTo(this.stepOf(this.all, step), row);
    const group = this.owners[owner].get(id);
    if (group) addTo(this.options.wholeOnly ? group.whole : this.stepOf(group, step), row);
  }

  private stepOf({ steps }: SignalGroup, step: number): SignalTotals {
    if (!steps[step] && ++this.stepsHeld % 1000 === 0) this.reader.checkMemory(this.stepsHeld * TOTALS_BYTES);
    steps[step] ??= new SignalTotals();
    return steps[step];
  }
}

const percent = (share: number): string => `${Math.min(99, Math.max(1, Math.round(100 * share)))}%`;

function gapWarnings({ losses }: Scope, whole: SignalTotals, windows: number): string[] {
  const warnings: string[] = [];
  if (windows === 0) warnings.push('Signals come with the windows of cpu, and none of those match.');
  if (whole.windows < windows) {
    const part = whole.windows === 0 ? 'These windows' : `${percent(1 - whole.windows / windows)} of the windows`;
    warnings.push(`${part} have no signals. Only the agent and the JDK's own recordings give them.`);
  }
  if (losses.some(({ cause }) => cause !== 'dropped' && !Object.hasOwn(DETAIL_LOSSES, cause)))
    warnings.push('Some windows were lost on their hosts, and their signals with them, so sums read low.');
  for (const { name, title, whenAbsent } of SIGNALS) {
    const share = (whole.get(name)?.coveredMs ?? 0) / whole.durationMs;
    if (share > 0 && share < 1 - NOTABLE_GAP)
      warnings.push(`${title}: known for only ${percent(share)} of the JVMs' time. ${whenAbsent}`);
  }
  return warnings;
}

/** The signals of the JVMs that a query's selector picks. The query's type does not count, and may be left out. */
export async function readSignals(
  reader: Reader,
  { query, from, to }: { query: string; from?: string; to?: string },
  options: SignalOptions = {},
): Promise<SelectedSignals> {
  const { matchers } = parseQuery(query.trimStart().startsWith('{') ? SIGNALS_TYPE + query.trimStart() : query);
  const scope = await findScope(reader, { type: SIGNALS_TYPE, matchers }, parseRange(from, to, reader.nowMs), {
    splitBy: options.byJvm ? INSTANCE_LABEL : options.groupBy,
    needs: { series: 'instance-totals' },
    ignoresTags: true,
  });
  const { range } = scope;
  const points = options.stepMs ? (range.toMs - range.fromMs) / options.stepMs : (options.points ?? 1);
  const plan = await chooseStep(reader, scope, points || 1, false);
  const gathering = new Gathering(reader, scope, options, plan);
  await gathering.run();
  const { all, edgesMs, windows } = gathering;
  const groups = options.byJvm || options.groupBy ? [...gathering.groups.values()] : [all];
  return {
    range,
    stepMs: plan.stepMs,
    edgesMs,
    all,
    groups: groups.filter(({ whole }) => whole.windows > 0),
    warnings: [...scope.warnings, ...gapWarnings(scope, all.whole, windows)],
  };
}
