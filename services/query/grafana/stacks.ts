import { fromBinary, type MessageInitShape } from '@bufbuild/protobuf';
import { ROOT } from '../../../profile/call-tree.ts';
import { UserError } from '../../../profile/errors.ts';
import { writePprof } from '../../../profile/formats/pprof-write.ts';
import type { NamedTree } from '../../../profile/frame-table.ts';
import { type Profile, ProfileSchema } from '../../../proto/gen/outside/pprof_pb.ts';
import {
  type DiffRequest,
  type DiffResponseSchema,
  type FlameGraphSchema,
  ProfileFormat,
  type StacktracesRequest,
  type StacktracesResponseSchema,
} from '../../../proto/gen/outside/querier_pb.ts';
import { mergedLines, mergedTree } from '../engine/merge.ts';
import { treeSources } from '../engine/paths.ts';
import type { Reader } from '../engine/reader.ts';
import type { Selection } from '../engine/selection.ts';
import { type Levels, levelsOf, overlay, pruned } from './levels.ts';
import { parseProfileTypeId } from './profile-types.ts';
import { type Choice, selectChoice } from './request.ts';

const DEFAULT_NODES = 8192;
const MAX_NODES = 250_000;
/** A pprof file takes about this many times its size once it is decoded and written as JSON. */
const DECODED_PPROF_FACTOR = 30;

export const NO_SPANS =
  'Span, trace and profile ids are not stored, so nothing can be selected by them. Select by labels.';

export interface StackChoice extends Choice {
  maxNodes: bigint;
  stackTraceSelector?: { callSite: { name: string }[] };
  profileIdSelector?: string[];
  traceIdSelector?: string[];
  spanSelector?: string[];
}

/** Takes the weight off every stack that does not start with these functions. */
function keepCallSite({ tree, table }: NamedTree, names: string[]): void {
  const { parents, keys, self } = tree;
  // How many of the names each node's path has met, or -1 once it has strayed.
  const met = new Int32Array(tree.size);
  for (let node = ROOT + 1; node < tree.size; node++) {
    const before = met[parents[node]];
    if (before < 0 || before === names.length || table.isTag(keys[node])) met[node] = before;
    else met[node] = table.frames[keys[node]].name === names[before] ? before + 1 : -1;
    if (met[node] < names.length) self[node] = 0;
  }
}

async function treeOf(reader: Reader, choice: StackChoice, hasLines = false): Promise<NamedTree & Selection> {
  const { profileIdSelector, traceIdSelector, spanSelector, stackTraceSelector } = choice;
  if ([profileIdSelector, traceIdSelector, spanSelector].some((ids) => ids?.length)) throw new UserError(NO_SPANS);
  const callSite = stackTraceSelector?.callSite.map(({ name }) => name) ?? [];
  const selection = await selectChoice(reader, choice);
  const sources = await treeSources(reader, selection, hasLines || callSite.length > 0);
  const merged = await (hasLines && sources.windowsOnly
    ? mergedLines(reader, selection)
    : mergedTree(reader, selection, sources));
  if (callSite.length > 0) keepCallSite(merged, callSite);
  return { ...selection, ...merged };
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
  return levelsOf(pruned(sides, nodeLimit(choices)));
}

function flameGraph({ names, levels, totals, maxSelf }: Levels): MessageInitShape<typeof FlameGraphSchema> {
  const [left, right] = totals;
  const ticks = right === undefined ? { total: left } : { total: left + right, leftTicks: left, rightTicks: right };
  return { names, levels: levels.map((values) => ({ values })), maxSelf, ...ticks };
}

export async function pprof(reader: Reader, choice: StackChoice): Promise<Profile> {
  const merged = await treeOf(reader, choice, true);
  const whole = overlay([merged]);
  const { tree, table, selves } = choice.maxNodes > 0n ? pruned(whole, nodeLimit([choice])) : whole;
  tree.self.set(selves[0]);
  const { type, unit, range } = merged;
  const checkSize = (bytes: number): void =>
    reader.checkMemory(bytes * DECODED_PPROF_FACTOR, 'Set max_nodes, or use /api/v1/export.');
  return fromBinary(ProfileSchema, writePprof({ tree, table }, { type, unit, ...range }, checkSize));
}

export async function stacktraces(
  reader: Reader,
  request: StacktracesRequest,
): Promise<MessageInitShape<typeof StacktracesResponseSchema>> {
  if (request.format === ProfileFormat.PPROF) return { pprof: { profile: await pprof(reader, request) } };
  if (request.format > ProfileFormat.FLAMEGRAPH)
    throw new UserError('That format is not offered. Ask for a flame graph or pprof.');
  return { flamegraph: flameGraph(await graphOf(reader, [request])) };
}

export async function diff(
  reader: Reader,
  { left, right }: DiffRequest,
): Promise<MessageInitShape<typeof DiffResponseSchema>> {
  if (!left || !right) throw new UserError('A diff needs both "left" and "right".');
  return { flamegraph: flameGraph(await graphOf(reader, [left, right])) };
}
