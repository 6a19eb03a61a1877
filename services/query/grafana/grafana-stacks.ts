import { fromBinary, type MessageInitShape } from '@bufbuild/protobuf';
import { ROOT } from '../../../profile/call-tree.ts';
import { UserError } from '../../../profile/errors.ts';
import { writePprof } from '../../../profile/formats/pprof-write.ts';
import type { NamedTree } from '../../../profile/frame-table.ts';
import { marker, sum } from '../../../profile/model.ts';
import { isSnapshot } from '../../../profile/profile-types.ts';
import { type Profile, ProfileSchema } from '../../../proto/gen/outside/pprof_pb.ts';
import {
  type DiffRequest,
  type DiffResponseSchema,
  type FlameGraphSchema,
  ProfileFormat,
  type SpanProfileRequest,
  type StackTraceSelector,
  type StacktracesRequest,
  type StacktracesResponseSchema,
} from '../../../proto/gen/outside/querier_pb.ts';
import type { Figures } from '../../../store/selection/basis.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { Scope } from '../../../store/selection/scope.ts';
import { parseProfileTypeId } from './grafana-types.ts';
import { type Levels, levelsOf, overlay, pruned } from './levels.ts';
import { type Choice, rangeOf, selectChoice } from './request.ts';
import { StackFilter } from './stack-filter.ts';

const DEFAULT_NODES = 8192;
const MAX_NODES = 250_000;
/** A pprof file takes about this many times its size once it is decoded and written as JSON. */
const DECODED_PPROF_FACTOR = 30;

/** The protocol has no place for warnings, so weight that has no stacks is shown as these frames, under the root. */
export const LOST = marker('[lost samples]');
const EXPIRED = marker('[too old to select by JVM]');
const UNDECIDED = marker('[trimmed: may match the filter]');
const GAPS = [LOST, EXPIRED, UNDECIDED];

export interface StackChoice extends Choice {
  maxNodes: bigint;
  stackTraceSelector?: StackTraceSelector;
  async?: { requestId: string; type: number };
  profileIdSelector?: string[];
}

/** Only the number of lost samples is known. Each is taken to weigh as much as a filter keeps of those that arrived. */
export function weightOfLostSample({ seriesSamples }: Scope, { samples }: Figures, keptWeight: number): number {
  const arrived = seriesSamples ?? samples;
  return arrived > 0 ? keptWeight / arrived : 1;
}

/** The weight in the part of the range that was left out because its windows have expired. */
async function expiredWeight(reader: Reader, choice: Choice, { type, range }: Scope): Promise<number> {
  const { fromMs } = rangeOf(choice, reader.nowMs);
  if (range.fromMs <= fromMs || isSnapshot(type)) return 0;
  const times = { start: BigInt(fromMs), end: BigInt(range.fromMs) };
  const earlier = await selectChoice(reader, { ...choice, ...times }, { needs: { series: 'instance-totals' } });
  return (await earlier.series({ points: 1 })).figures.total;
}

async function treeOf(reader: Reader, choice: StackChoice, hasLines = false): Promise<NamedTree & Scope> {
  if (choice.profileIdSelector?.length)
    throw new UserError('The ids of profiles are not stored. Select by labels, or by the ids of spans or traces.');
  if (choice.async?.type || choice.async?.requestId)
    throw new UserError('Queries are answered at once. Leave out "async".');
  const filter = StackFilter.of(choice.stackTraceSelector);
  const selection = await selectChoice(reader, choice);
  const merged = await selection.tree({ detail: hasLines || filter ? 'close' : 'overview', lines: hasLines });
  const { tree, table, figures } = merged;
  const undecided = (await filter?.apply(reader, merged)) ?? 0;
  for (const [frame, weight] of [
    [LOST, Math.round(figures.droppedSamples * weightOfLostSample(selection, figures, sum(tree.self)))],
    [EXPIRED, await expiredWeight(reader, choice, selection)],
    [UNDECIDED, undecided],
  ] as const) {
    if (weight > 0) tree.addSelf(tree.child(ROOT, table.keyOf(frame)), weight);
  }
  return { ...selection, tree, table };
}

function nodeLimit(choices: StackChoice[]): number {
  const asked = choices.map(({ maxNodes }) => (maxNodes < 0n ? MAX_NODES : Number(maxNodes)));
  return Math.min(Math.max(...asked) || DEFAULT_NODES, MAX_NODES);
}

/** The flame graph of one choice, or the diff of two. */
export async function graphOf(reader: Reader, choices: StackChoice[]): Promise<Levels> {
  if (new Set(choices.map(({ profileTypeID }) => parseProfileTypeId(profileTypeID).type)).size > 1) {
    throw new UserError('The two sides have different profile types. Give both the same.');
  }
  const trees: NamedTree[] = [];
  for (const choice of choices) trees.push(await treeOf(reader, choice));
  const sides = overlay(trees);
  await reader.checkpoint(sides.tree.bytes * (2 + 2 * trees.length));
  return levelsOf(pruned(sides, nodeLimit(choices), GAPS));
}

function flameGraph({ names, levels, totals, maxSelf }: Levels): MessageInitShape<typeof FlameGraphSchema> {
  const [left, right] = totals;
  const ticks = right === undefined ? { total: left } : { total: left + right, leftTicks: left, rightTicks: right };
  return { names, levels: levels.map((values) => ({ values })), maxSelf, ...ticks };
}

export async function pprof(reader: Reader, choice: StackChoice): Promise<Profile> {
  const merged = await treeOf(reader, choice, true);
  const whole = overlay([merged]);
  const { tree, table, selves } = choice.maxNodes > 0n ? pruned(whole, nodeLimit([choice]), GAPS) : whole;
  tree.self.set(selves[0]);
  const { type, unit, range } = merged;
  const checkSize = (bytes: number): void =>
    reader.checkMemory(bytes * DECODED_PPROF_FACTOR, 'Set max_nodes, or use /api/v1/export.');
  return fromBinary(ProfileSchema, writePprof({ tree, table }, { type, unit, ...range }, checkSize));
}

export async function stacktraces(
  reader: Reader,
  request: StackChoice & Pick<StacktracesRequest, 'format'>,
): Promise<MessageInitShape<typeof StacktracesResponseSchema>> {
  if (request.format === ProfileFormat.PPROF) return { pprof: { profile: await pprof(reader, request) } };
  if (request.format !== ProfileFormat.UNSPECIFIED && request.format !== ProfileFormat.FLAMEGRAPH)
    throw new UserError('That format is not offered. Ask for a flame graph or pprof.');
  return { flamegraph: flameGraph(await graphOf(reader, [request])) };
}

export function spanProfile(
  reader: Reader,
  request: SpanProfileRequest,
): Promise<MessageInitShape<typeof StacktracesResponseSchema>> {
  if (request.spanSelector.length === 0) throw new UserError('Give the id of at least one span in span_selector.');
  if (request.format === ProfileFormat.PPROF) throw new UserError('That format is not offered. Ask for a flame graph.');
  return stacktraces(reader, request);
}

export async function diff(
  reader: Reader,
  { left, right }: DiffRequest,
): Promise<MessageInitShape<typeof DiffResponseSchema>> {
  if (!left || !right) throw new UserError('A diff needs both "left" and "right".');
  return { flamegraph: flameGraph(await graphOf(reader, [left, right])) };
}
