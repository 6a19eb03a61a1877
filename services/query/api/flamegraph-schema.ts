import { type Static, Type } from 'typebox';
import { MAX_NAME_LENGTH, MAX_STACK_DEPTH } from '../../../profile/model.ts';
import { Basis, FunctionName, Kind, SelectionTotal, selectionParameters } from './common.ts';

export const FlameGraphQuery = Type.Object({
  ...selectionParameters,
  threads: Type.Boolean({ default: true, description: 'Keep thread pools as root frames. Inverted graphs have none.' }),
  function: Type.Optional(
    Type.String({ ...FunctionName, description: 'Make this function the root of what the narrowing leaves.' }),
  ),
  foldRecursion: Type.Boolean({
    default: false,
    description: 'Keep a function once in each stack, at its first call.',
  }),
  invert: Type.Boolean({ default: false, description: 'Put leaves at the root, over their callers.' }),
  search: Type.Optional(
    Type.String({
      maxLength: MAX_NAME_LENGTH,
      description: 'Text to find in the names of functions and classes, in any letter case. See `matched`.',
    }),
  ),
  maxNodes: Type.Integer({ minimum: 1, maximum: 500_000, default: 8192, description: 'Most nodes to return.' }),
  zoom: Type.Optional(
    Type.Array(Type.String(), {
      maxItems: MAX_STACK_DEPTH,
      description: 'Names from the root down to a node. `maxNodes` is then spent below it; its ancestors are kept too.',
    }),
  ),
});
export type FlameGraphQuery = Static<typeof FlameGraphQuery>;

const column = (description: string) => Type.Array(Type.Number(), { description });

export const FlameGraphAnswer = Type.Object({
  ...Basis.properties,
  total: Type.Number({ description: 'Weight of the graph, after `pool` and `focus`.' }),
  selectionTotal: SelectionTotal,
  trimmed: Type.Number({ description: 'Weight whose deeper frames summaries did not keep, under `[trimmed]`.' }),
  maxMissing: Type.Optional(
    Type.Number({
      description:
        'Set if light branches were trimmed: the most that any one node can lack. Up to a 2,000th of the graph, or of ' +
        'the zoomed node, they count as detail past `maxNodes`, and `trimmed` is 0.',
    }),
  ),
  matched: Type.Optional(
    Type.Number({
      description: 'Weight of stacks in the whole graph that match `search`, whatever `maxNodes` left out.',
    }),
  ),
  names: Type.Array(Type.String()),
  kinds: Type.Array(Kind, { description: 'The kind of each name.' }),
  selfWeights: Type.Optional(
    column("In an inverted graph, whose nodes cannot tell it: each name's self weight in the narrowed selection."),
  ),
  nodes: Type.Object(
    {
      parent: column('Index of the parent node; -1 for node 0, the root, which is named `total`.'),
      name: column('Index into `names`.'),
      self: column('Weight in the node itself.'),
      total: column('Weight in and below it. What exceeds `self` plus the children is detail past `maxNodes`.'),
      matchedBelow: Type.Optional(column('With `search`: the weight in that detail that holds a match.')),
    },
    { description: 'Columns, depth first, with siblings in order of name.' },
  ),
});
export type FlameGraphAnswer = Static<typeof FlameGraphAnswer>;
