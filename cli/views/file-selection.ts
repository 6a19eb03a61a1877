import { UserError } from '../../profile/errors.ts';
import { FrameTable } from '../../profile/frame-table.ts';
import { Grouper } from '../../profile/grouping.ts';
import { sum } from '../../profile/model.ts';
import { Narrower } from '../../profile/narrowing.ts';
import { isSnapshot } from '../../profile/profile-types.ts';
import { CLASS_TAG, POOL_TAG, type Tag } from '../../profile/tags.ts';
import type { TimeRange } from '../../profile/time.ts';
import type { FunctionAnswer } from '../../services/query/api/functions-schema.ts';
import type { StackSource } from '../../services/query/views/functions-view.ts';
import { sumCounts } from '../../store/counts.ts';
import { type Figures, figuresOf } from '../../store/selection/basis.ts';
import { tableOfStacks } from '../../store/selection/function-tables.ts';
import { totalsOf } from '../../store/selection/merge.ts';
import { neighboursIn } from '../../store/selection/neighbours.ts';
import type { SelectedTable, SelectedTree, SelectionQuery, TreeOptions } from '../../store/selection/selection.ts';
import {
  checkFunctionIn,
  detailFor,
  type FileQuery,
  type ProfileFile,
  queryOfFiles,
  readProfileFile,
  scopeOf,
  stacksIn,
  unitIn,
} from './profile-files.ts';

/** Answers from files what a `Selection` answers from the store. Several files are added up. */
export class FileSelection implements StackSource {
  readonly type: string;
  readonly unit: string;
  readonly range: TimeRange;
  private readonly query: FileQuery;
  private readonly files: ProfileFile[];
  private readonly table = new FrameTable();
  private readonly narrower: Narrower;

  constructor(
    paths: string[],
    private readonly parameters: SelectionQuery,
    /** The stacks of its trees end in these tags. */
    private readonly splitBy: readonly Tag[] = [],
  ) {
    this.query = queryOfFiles(parameters.query, parameters);
    this.type = this.query.type;
    this.files = paths.map(readProfileFile);
    this.unit = unitIn(this.files, this.type);
    checkFunctionIn(this.files, parameters.focus);
    const profiles = this.files.flatMap((file) => file.profiles).filter(({ type }) => type === this.type);
    if (isSnapshot(this.type) && sum(profiles.map(({ slices }) => slices?.length ?? 1)) > 1)
      throw new UserError(
        `There are several snapshots of ${this.type}, which do not add up. Import them to see their average.`,
      );
    this.range = scopeOf(this.files, this.type, this.unit).range;
    this.narrower = new Narrower(this.table, parameters, async () => {});
  }

  async tree(options: TreeOptions = {}): Promise<Pick<SelectedTree, 'tree' | 'table' | 'figures'>> {
    const { table, narrower, splitBy } = this;
    const tags = options.tags === 'all' && !narrower.narrowing.focus ? [POOL_TAG, CLASS_TAG] : [CLASS_TAG];
    const stacks = stacksIn(this.files, this.query, table, { lines: options.lines, splitBy });
    const whole = sum(stacks.tree.self);
    const { tree } = await narrower.apply(stacks.tree, {
      tags: options.tags && [...tags, ...splitBy],
      side: options.callers ? 'callers' : 'callees',
    });
    return { tree, table, figures: this.figures(stacks.samples, whole, sum(tree.self)) };
  }

  async functions(): Promise<SelectedTable> {
    const { by = 'function' } = this.parameters;
    const { tree, samples } = stacksIn(this.files, this.query, this.table, detailFor(by));
    const whole = sum(tree.self);
    const { rows, total } = await tableOfStacks({ grouper: new Grouper(this.table, this.narrower, by) }, tree);
    return { rows, figures: this.figures(samples, whole, total) };
  }

  async oneFunction(name: string): Promise<FunctionAnswer> {
    checkFunctionIn(this.files, name);
    const { table, narrower } = this;
    const stacks = stacksIn(this.files, this.query, table);
    const whole = sum(stacks.tree.self);
    const { tree } = await narrower.apply(stacks.tree, {
      side: narrower.narrowing.focus === name ? 'both' : 'callees',
    });
    const figures = this.figures(stacks.samples, whole, sum(tree.self));
    const totals = totalsOf(tree);
    const [self, total] = [totals.self, totals.total].map((weights) => weights[table.find(name)] ?? 0);
    const neighbours = neighboursIn({ tree, table }, name);
    return { ...figures, ...neighbours, narrowedTotal: figures.total, self, total, services: [] };
  }

  /** The rows of one function. The selection must be by line. */
  async lines(name: string): Promise<SelectedTable> {
    checkFunctionIn(this.files, name);
    const { rows, figures } = await this.functions();
    const total = (await this.oneFunction(name)).total;
    return { rows: rows.filter((row) => row.function === name), figures: { ...figures, total } };
  }

  /** What the same narrowing keeps of another query. */
  async totalOf(query: string): Promise<number> {
    const { tree } = await this.narrower.filter(stacksIn(this.files, queryOfFiles(query, {}), this.table).tree);
    return sum(tree.self);
  }

  private figures(samples: number, weight: number, total: number): Figures {
    const counts = { ...sumCounts(), samples, weight };
    return figuresOf(scopeOf(this.files, this.type, this.unit), { counts, total }, 'Give more files, or a longer run.');
  }
}
