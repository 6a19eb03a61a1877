import { type Static, Type } from 'typebox';
import { parsePyroscopeTimeMs } from '../../../profile/pyroscope-time.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { graphOf, type StackChoice } from './grafana-stacks.ts';

const query = Type.String({ description: 'A Pyroscope profile type id, and then a selector.' });
const from = Type.String({ default: 'now-1h' });
const until = Type.String({ default: 'now' });
const common = {
  format: Type.Enum(['json'], { default: 'json' }),
  'max-nodes': Type.Optional(Type.Integer()),
  maxNodes: Type.Optional(Type.Integer()),
};

export const RenderQuery = Type.Object({ query, from, until, ...common });
export const RenderDiffQuery = Type.Object({
  ...{ leftQuery: query, leftFrom: from, leftUntil: until },
  ...{ rightQuery: query, rightFrom: from, rightUntil: until },
  ...common,
});

export interface RenderParameters {
  query: string;
  /** One, or two for a diff. */
  sides: Pick<Static<typeof RenderQuery>, 'query' | 'from' | 'until'>[];
  maxNodes?: number;
}

/** A graph as JSON text in Pyroscope's "flamebearer" form, which older releases of Profiles Drilldown ask for. */
export async function render(reader: Reader, { sides, maxNodes = 0 }: RenderParameters): Promise<string> {
  const timeOf = (name: string, text: string): bigint => BigInt(parsePyroscopeTimeMs(name, text, reader.nowMs));
  const choices = sides.map((side): StackChoice => {
    const [id] = side.query.split('{', 1);
    const times = { start: timeOf('from', side.from), end: timeOf('until', side.until) };
    return {
      profileTypeID: id.trim(),
      labelSelector: side.query.slice(id.length),
      maxNodes: BigInt(maxNodes),
      ...times,
    };
  });
  const { names, levels, totals, maxSelf } = await graphOf(reader, choices);
  const [, name, unit] = choices[0].profileTypeID.split(':');
  const [leftTicks, rightTicks] = totals.map(Number);
  const isDiff = sides.length > 1;
  return JSON.stringify({
    version: 1,
    flamebearer: {
      names,
      levels: levels.map((values) => values.map(Number)),
      numTicks: leftTicks + (rightTicks ?? 0),
      maxSelf: Number(maxSelf),
    },
    metadata: {
      format: isDiff ? 'double' : 'single',
      name,
      spyName: '',
      ...(name === 'cpu'
        ? { units: 'samples', sampleRate: 1e9 }
        : { units: unit === 'count' ? 'objects' : unit, sampleRate: 100 }),
    },
    ...(isDiff && { leftTicks, rightTicks }),
  });
}
