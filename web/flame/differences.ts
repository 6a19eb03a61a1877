import { isFinding } from '../../profile/compare/comparison.ts';
import type { DiffAnswer, DiffRow } from '../../services/query/api/diff-schema.ts';
import { type FlameTree, NO_NODE } from './flame-tree.ts';

export type Direction = 'more' | 'less';
/** A finding itself; a caller or callee that changed with one; a difference that could not be judged; or none. */
export type Shade = `${'found' | 'related' | 'unjudged'}-${Direction}` | 'noise';

/** A path's share must change by this much of itself to show. */
const LEAST_GROWTH = 0.1;
const LEAST_FINDING_SHARE = 0.15;

type Judged = Pick<DiffRow, 'name' | 'verdict'>;

interface Findings<Row = Judged> {
  functions: Row[];
  culprits: Row[];
}

/** The finding that a comparison's headline names. */
export function leadingFinding<Row extends Judged>({ culprits, functions }: Findings<Row>): Row | undefined {
  return culprits[0] ?? functions.find(isFinding);
}

/** Each node's weight on the same path in `other`: 0 if it has none there, NaN if that detail was not sent. */
function weightsIn(tree: FlameTree, other: FlameTree): Float64Array {
  const weights = new Float64Array(tree.parent.length);
  const twins = new Int32Array(tree.parent.length).fill(NO_NODE);
  twins[0] = 0;
  weights[0] = other.total[0];
  for (let node = 0; node < twins.length; node++) {
    const twin = twins[node];
    const byName = new Map(twin === NO_NODE ? [] : other.children(twin).map((child) => [other.name(child), child]));
    for (const child of tree.children(node)) {
      twins[child] = byName.get(tree.name(child)) ?? NO_NODE;
      if (twins[child] !== NO_NODE) weights[child] = other.total[twins[child]];
      else weights[child] = twin === NO_NODE ? weights[node] : other.omitted(twin) > 0 ? Number.NaN : 0;
    }
  }
  return weights;
}

/** A graph of one side, with each path's weight on both. */
export class Differences {
  readonly shades: Shade[];
  private readonly otherWeights: Float64Array;
  private readonly scale: number;

  constructor(
    private readonly tree: FlameTree,
    private readonly other: FlameTree,
    private readonly isBase: boolean,
    private readonly answer: Findings & Pick<DiffAnswer, 'method' | 'scale' | 'endpoints' | 'runs' | 'total'>,
  ) {
    this.otherWeights = weightsIn(tree, other);
    const { runs, total, scale } = answer;
    const [base, query] = (isBase ? [tree, other] : [other, tree]).map((side) => side.total[0]);
    // A job's scale is of shares without the JIT, which the graph has.
    this.scale = runs && total ? (scale * (1 + total.change) * base * runs.query) / (query * runs.base) : scale;
    this.shades = answer.method === 'none' ? this.unjudgedShades() : this.judgedShades();
  }

  /** `change` is at the base's traffic, as a share of the base. */
  of(node: number): { baseShare: number; share: number; change: number } {
    const own = this.tree.total[node] / this.tree.total[0];
    const other = this.otherWeights[node] / (this.other.total[0] || 1);
    const [baseShare, share] = this.isBase ? [own, other] : [other, own];
    return { baseShare, share, change: share / this.scale - baseShare };
  }

  /** The widest frame of the headline's function or, if that is not drawn, of any finding. */
  widestFinding(): number | undefined {
    const found = [...this.shades.keys()].filter((node) => this.shades[node].startsWith('found'));
    const name = leadingFinding(this.answer)?.name;
    const named = found.filter((node) => this.tree.name(node) === name);
    return found.length > 0 ? this.tree.widest(named.length > 0 ? named : found) : undefined;
  }

  /** The outermost frame in whose zoom the widest finding is no sliver, as it is among a wall graph's idle threads. */
  openingFrame(): number {
    const { tree } = this;
    const found = this.widestFinding() ?? 0;
    return [0, ...tree.path(found)].find((node) => tree.total[found] >= LEAST_FINDING_SHARE * tree.total[node]) ?? 0;
  }

  private unjudgedShades(): Shade[] {
    return this.tree.parent.map((_, node) => {
      const { baseShare, change } = this.of(node);
      if (!(Math.abs(change) > LEAST_GROWTH * baseShare)) return 'noise';
      return change > 0 ? 'unjudged-more' : 'unjudged-less';
    });
  }

  private judgedShades(): Shade[] {
    const { tree, answer } = this;
    const shades = tree.parent.map((): Shade => 'noise');
    for (const [direction, sign] of [
      ['less', -1],
      ['more', 1],
    ] as const) {
      const namesOf = (rows: Judged[]): Set<string> =>
        new Set(rows.filter(({ verdict }) => verdict === direction).map(({ name }) => name));
      const [selves, culprits] = [namesOf(answer.functions), namesOf(answer.culprits)];
      const isUnderCulprit = new Uint8Array(shades.length);
      const holdsFinding = new Uint8Array(shades.length);
      // A path whose twin was not sent follows its function's verdict. So do all where endpoints' traffic may differ.
      const isMixed = (answer.endpoints?.length ?? 0) > 1;
      const hasMoved = (node: number, growth: number): boolean =>
        (isMixed && growth === 0) || !(sign * this.of(node).change <= growth * this.of(node).baseShare);
      for (let node = 1; node < shades.length; node++) {
        const name = tree.name(node);
        const isFound = (selves.has(name) || culprits.has(name)) && hasMoved(node, 0);
        isUnderCulprit[node] = isUnderCulprit[tree.parent[node]] || Number(isFound && culprits.has(name));
        holdsFinding[node] = Number(isFound);
        if (isFound) shades[node] = `found-${direction}`;
      }
      for (let node = shades.length - 1; node > 0; node--) {
        holdsFinding[tree.parent[node]] |= holdsFinding[node];
        const isRelated = holdsFinding[node] ? hasMoved(node, 0) : isUnderCulprit[node] && hasMoved(node, LEAST_GROWTH);
        if (isRelated && shades[node] === 'noise') shades[node] = `related-${direction}`;
      }
    }
    return shades;
  }
}
