import { isOverBudget, UserError } from '../../profile/errors.ts';
import type { NamedTree } from '../../profile/frame-table.ts';
import type { Grouping } from '../../profile/grouping.ts';
import { VERSION_LABEL } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { type Narrowed, type Narrowing, NO_OWN_CODE, type Shape } from '../../profile/narrowing.ts';
import { REQUESTS_TYPE } from '../../profile/requests.ts';
import { parseQuery } from '../../profile/selector.ts';
import { CLASS_TAG, LABEL_TAGS, labelTag, TAGS, type Tag } from '../../profile/tags.ts';
import { parseRange, type TimeRange } from '../../profile/time.ts';
import { matchedWeight } from '../../profile/transforms.ts';
import type { Series } from '../catalog.ts';
import { type Counts, sumCounts } from '../counts.ts';
import type { ServiceLoss } from '../losses.ts';
import { type Figures, figuresOf, markerWarnings, UNSAMPLED } from './basis.ts';
import type { Buckets } from './buckets.ts';
import {
  exactFunctions,
  exactLabelTags,
  exactTags,
  type Heaviest,
  type ServiceTable,
  serviceTables,
  type Table,
  tableOfStacks,
} from './function-tables.ts';
import { readGraph } from './graph.ts';
import { lineTable } from './lines.ts';
import { findScope, matchingSeries, type ScopeOptions } from './match.ts';
import { Merger, type ServicePart, totalsOf } from './merge.ts';
import { type Neighbours, readNeighbours } from './neighbours.ts';
import type { Reader } from './reader.ts';
import { type Scope, type SelectedService, type Setup, spansReleases } from './scope.ts';
import { readSeries, type SeriesOptions } from './series.ts';
import { type Detail, treeSources } from './sources.ts';
import { hasTagFilter, splitByTags } from './tag-scope.ts';
import { readTagTotals, type TagTotal } from './tag-totals.ts';

export interface SelectionQuery extends Narrowing {
  query: string;
  from?: string;
  to?: string;
  by?: Grouping;
}

export interface SelectOptions extends ScopeOptions {
  /** Selections that share one have the same narrowing, and the same keys in their trees. */
  merger?: Merger;
}

export interface TreeOptions {
  /** Keep the callers of a focus, in place of its callees. */
  callers?: boolean;
  /** Default: an overview or, if the selection is narrowed, a close look. */
  detail?: Detail;
  /** Tell frames apart by line, if they come from windows. */
  lines?: boolean;
  /** The tags to show as frames: pools at the root, unless a focus is there, and as leaves classes and those that the
   * selection is split by. Default: none. */
  tags?: 'all' | 'classes';
}

export interface SelectedTree extends NamedTree {
  figures: Figures;
  /** Of the whole selection. */
  counts: Counts;
  /** The self weight of each key, which a tree of callers does not show. */
  selfWeights(): Promise<Float64Array>;
}

export type SelectedTable = Pick<Table, 'rows' | 'rowCount' | 'subset'> & { figures: Figures };

/** Some series in a range, and how their stacks are narrowed. Every view and comparison reads samples through one. */
export class Selection implements Scope {
  readonly type: string;
  readonly unit: string;
  readonly range: TimeRange;
  readonly services: SelectedService[];
  readonly setups: Setup[];
  readonly isUntimed?: boolean;
  readonly losses: ServiceLoss[];
  readonly seriesSamples?: number;
  readonly warnings: string[];

  constructor(
    scope: Scope,
    readonly merger: Merger,
  ) {
    this.type = scope.type;
    this.unit = scope.unit;
    this.range = scope.range;
    this.services = scope.services;
    this.setups = scope.setups;
    this.isUntimed = scope.isUntimed;
    this.losses = scope.losses;
    this.seriesSamples = scope.seriesSamples;
    this.warnings = scope.warnings;
  }

  async tree({ detail, lines, ...options }: TreeOptions = {}): Promise<SelectedTree> {
    const { table, narrower } = this.merger;
    const { tree: stacks, counts } = await this.stacks(detail ?? (narrower.isActive ? 'close' : 'overview'), lines);
    const narrowed = await narrower.apply(stacks, this.shapeOf(options));
    const selfWeights = async (): Promise<Float64Array> => totalsOf((await narrower.apply(stacks)).tree).self;
    const figures = this.figuresOfTree(narrowed, counts);
    if (lines && spansReleases([this]))
      figures.warnings.push('Lines of several releases are added up. Select one with version.');
    return { tree: narrowed.tree, table, figures, counts, selfWeights };
  }

  /** A tree for a top-down flame graph. It may lack branches that are too light to show, or beside the `zoom` path. */
  async graph(
    tags: TreeOptions['tags'],
    zoom: string[],
  ): Promise<NamedTree & { figures: Figures; maxMissing: number }> {
    const graph = await readGraph(this.merger, this, this.shapeOf({ tags }), zoom);
    const figures = this.figuresOfTree(graph, graph.counts);
    return { tree: graph.tree, table: this.merger.table, figures, maxMissing: Math.ceil(graph.maxMissing) };
  }

  /** The rows of the grouping. With `heaviest`, lighter ones may be left out. */
  async functions(heaviest?: Heaviest): Promise<SelectedTable> {
    return this.described(await this.table(heaviest));
  }

  /** The rows of one function. The selection must be by line. */
  async lines(name: string): Promise<SelectedTable> {
    return this.described(await lineTable(this.merger, this, name));
  }

  async neighbours(name: string): Promise<Neighbours & { figures: Figures }> {
    const { callers, callees, services, ...measured } = await readNeighbours(this.merger, this, name);
    return { figures: figuresOf(this, measured), callers, callees, services };
  }

  /** The functions of each service that has any weight. */
  async byService(): Promise<{ figures: Figures; tables: ServiceTable[] }> {
    const { merger } = this;
    const sources = merger.isPlain ? undefined : await treeSources(merger.reader, this, 'close');
    const tables = await serviceTables(merger, this, sources);
    const [total, trimmed, searched] = (['total', 'trimmed', 'searched'] as const).map((field) =>
      sum(tables.map((table) => table[field] ?? 0)),
    );
    const counts = sumCounts(tables.map((table) => table.counts));
    return {
      figures: figuresOf(this, { counts, total, trimmed, searched }),
      tables: tables.filter((table) => table.total > 0),
    };
  }

  /** Weight over time. */
  async series(options: SeriesOptions): Promise<{ figures: Figures; buckets: Buckets }> {
    const { buckets, ...measured } = await readSeries(this.merger, this, options);
    return { figures: figuresOf(this, measured), buckets };
  }

  /** The same samples, told apart by these tags. The stacks of its trees end in them. */
  splitByTags(tags: readonly Tag[]): Selection {
    return new Selection(splitByTags<Scope>(this, tags), this.merger);
  }

  /** The exact weight of each set of values of these tags, before any narrowing. It reads no stack. */
  async tagTotals(tags: readonly Tag[]): Promise<TagTotal[]> {
    return (await readTagTotals(this.merger.reader, this.splitByTags(tags))).totals;
  }

  /** Every selected series, those of whole groups too. */
  async seriesByService(): Promise<Map<SelectedService, Series[]>> {
    const groups = this.services.flatMap(({ wholeGroups }) => wholeGroups);
    const byGroup = groupBy(await matchingSeries(this.merger.reader, groups, this.range), ({ groupId }) => groupId);
    const seriesOf = ({ series, wholeGroups }: SelectedService): Series[] =>
      series.concat(wholeGroups.flatMap(({ id }) => byGroup.get(id) ?? []));
    return new Map(this.services.map((selected) => [selected, seriesOf(selected)]));
  }

  /** The merged stacks, before any narrowing. If windows take too much memory, summaries stand in. */
  async stacks(detail: Detail, lines = false): Promise<ServicePart> {
    const { merger } = this;
    const sources = await treeSources(merger.reader, this, detail);
    try {
      return await merger.merged(this, { ...sources, lines: lines && sources.windowsOnly });
    } catch (error) {
      if (!(isOverBudget(error) && sources.windowsOnly)) throw error;
      return merger.merged(this, { ...sources, windowsOnly: false });
    }
  }

  private shapeOf({ tags, callers }: TreeOptions): Shape {
    const { focus, function: inner } = this.merger.narrower.narrowing;
    const shown = tags === 'all' && !focus && !inner ? TAGS : [CLASS_TAG, ...LABEL_TAGS];
    return { tags: tags && shown, side: callers ? 'callers' : 'callees' };
  }

  private figuresOfTree({ tree, trimmed, searched }: Narrowed, counts: Counts): Figures {
    const figures = figuresOf(this, { counts, total: sum(tree.self), trimmed, searched });
    const [unsampled, notOwn] = [UNSAMPLED, NO_OWN_CODE.name].map((name) => {
      const wanted = this.merger.table.find(name);
      return wanted < 0 ? 0 : matchedWeight(tree, (key) => key === wanted);
    });
    figures.warnings.push(...markerWarnings(figures, unsampled, notOwn));
    return figures;
  }

  private async table(heaviest?: Heaviest): Promise<Table> {
    const { merger } = this;
    if (merger.isPlain) return exactFunctions(merger, this, heaviest);
    if (merger.grouper.by === 'line') return lineTable(merger, this);
    const tag = merger.narrower.required.length === 0 ? merger.grouper.tag : undefined;
    if (tag && !tag.end) return exactLabelTags(merger, this, tag);
    if (tag && !hasTagFilter(this)) return exactTags(merger, this);
    const { tree, counts } = await this.stacks('close');
    return { ...(await tableOfStacks(merger, tree)), counts };
  }

  private described({ rows, rowCount, subset, ...measured }: Table): SelectedTable {
    const figures = figuresOf(this, measured);
    const selfOf = (wanted: string): number => rows.find(({ name }) => name === wanted)?.self ?? 0;
    figures.warnings.push(...markerWarnings(figures, selfOf(UNSAMPLED), selfOf(NO_OWN_CODE.name)));
    if (rows.some(({ version }) => version)) {
      figures.warnings.push(
        'A release has moved lines, so those are listed for each version. Select one with version.',
      );
    }
    if (subset) {
      figures.warnings.push(
        `Estimated from ${subset.windowsRead} of ${subset.windows} windows, evenly spread. A shorter range is exact.`,
      );
    }
    return { figures, rows, rowCount, subset };
  }
}

export async function select(
  reader: Reader,
  parameters: SelectionQuery,
  options: SelectOptions = {},
): Promise<Selection> {
  const { merger = new Merger(reader, parameters) } = options;
  const query = parseQuery(parameters.query);
  if (query.type === REQUESTS_TYPE)
    throw new UserError(
      'Counted requests are no profile. Use /api/v1/endpoints or fleetflame endpoints, with a type such as cpu.',
    );
  const asked = parseRange(parameters.from, parameters.to, reader.nowMs);
  let { splitBy, needs } = options;
  if (merger.narrower.required.length > 0) needs = { ...needs, series: 'windows' };
  if (labelTag(merger.grouper.by)) {
    needs = { ...needs, series: 'windows' };
    splitBy = merger.grouper.by;
  }
  if (merger.grouper.by === 'line') {
    needs = { groups: 'windows' };
    splitBy = VERSION_LABEL;
  }
  return new Selection(await findScope(reader, query, asked, { splitBy, needs, matchers: options.matchers }), merger);
}
