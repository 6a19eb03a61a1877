import { rangesAround } from '../../../profile/compare/around.ts';
import { UserError } from '../../../profile/errors.ts';
import { selectorOf } from '../../../profile/explain/report.ts';
import { formatTime, parseRange, parseTimeMs } from '../../../profile/time.ts';
import { explainRange, type Question } from '../../../store/explain/explain.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import type { ExplainAnswer, ExplainQuery } from '../api/explain-schema.ts';

function rangesOf(parameters: ExplainQuery, nowMs: number): Pick<Question, 'range' | 'base'> {
  const { at, base, baseFrom, baseTo } = parameters;
  const query = base ?? parameters.query;
  if (at !== undefined) {
    const { before, after } = rangesAround({ ...parameters, at }, nowMs);
    return { range: after, base: { query, range: before } };
  }
  const range = parseRange(parameters.from, parameters.to, nowMs);
  if (baseFrom === undefined && baseTo === undefined)
    return { range, base: base === undefined ? undefined : { query, range } };
  // Other JVMs can be the base at the same time, but the same ones only before it.
  const usualToMs = base === undefined ? range.fromMs : range.toMs;
  const toMs = baseTo === undefined ? usualToMs : parseTimeMs('baseTo', baseTo, nowMs);
  const fromMs =
    baseFrom === undefined ? Math.max(0, toMs - (range.toMs - range.fromMs)) : parseTimeMs('baseFrom', baseFrom, nowMs);
  if (fromMs >= toMs)
    throw new UserError(
      `The base is empty: "baseFrom" (${formatTime(fromMs)}) must be before "baseTo" (${formatTime(toMs)}).`,
    );
  return { range, base: { query, range: { fromMs, toMs } } };
}

export async function explain(reader: Reader, parameters: ExplainQuery): Promise<ExplainAnswer> {
  const { range, base: asked } = rangesOf(parameters, reader.nowMs);
  const { sides, ...report } = await explainRange(reader, { ...parameters, range, base: asked });
  const [base, query] = sides;
  return { ...query.range, base: { query: selectorOf(base), ...base.range }, ...report };
}
