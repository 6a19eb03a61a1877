import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { LABEL_TAGS } from '../../../profile/tags.ts';
import { MINUTE_MS } from '../../../profile/time.ts';
import { countJvms, listLabelValues } from '../../../store/catalog.ts';
import type { Reader } from '../../../store/selection/reader.ts';
import { groupsOf, livesIn, seriesChoiceOf, withService } from '../../../store/selection/scope.ts';
import { select } from '../../../store/selection/selection.ts';
import { readTagValues } from '../../../store/selection/tag-totals.ts';
import type { LabelsAnswer, LabelsQuery, ServicesAnswer } from '../api/catalog-schema.ts';
import type { SelectionQuery } from '../api/common.ts';
import { ARRIVAL_MS } from './timeline-view.ts';

const TREND_POINTS = 64;

export async function services(reader: Reader, parameters: SelectionQuery): Promise<ServicesAnswer> {
  const selection = await select(reader, parameters, { needs: { series: 'instance-totals' } });
  const { figures, buckets } = await selection.series({
    points: TREND_POINTS,
    splitBy: (labels) => labels[SERVICE_LABEL],
  });
  const endMs = Math.min(selection.range.toMs, reader.nowMs);
  const jvmCounts = new Map(
    (await countJvms(reader.sql, seriesChoiceOf(selection), endMs - MINUTE_MS)).map((row) => [row.serviceId, row]),
  );
  const rows = selection.services.map((selected) => {
    const { id, name } = selected.service;
    const trend = buckets.valuesOf([name]);
    const { jvms = 0, jvmsAtEnd = 0 } = jvmCounts.get(id) ?? {};
    return {
      name,
      total: buckets.totalOf(name),
      trend,
      jvms,
      jvmsAtEnd,
      lastSeenMs: Math.max(...groupsOf(selected).map(({ lastMs }) => lastMs)),
    };
  });
  return {
    ...figures,
    completeUntilMs: reader.nowMs - ARRIVAL_MS,
    edgesMs: buckets.edgesMs,
    services: rows.sort((a, b) => b.total - a.total),
  };
}

export async function labels(reader: Reader, parameters: LabelsQuery): Promise<LabelsAnswer> {
  const selection = await select(reader, parameters, { needs: { series: 'instance-totals' } });
  const valuesByName = new Map<string, Set<string>>();
  const isWanted = (name: string): boolean => (parameters.name ?? name) === name;
  const add = (name: string, value: string): void => {
    if (isWanted(name)) valuesByName.set(name, (valuesByName.get(name) ?? new Set<string>()).add(value));
  };

  const instanceLabels = new Set<string>();
  const tagNames = new Set<string>();
  for (const selected of selection.services) {
    for (const group of groupsOf(selected).filter((lifetime) => livesIn(lifetime, selection.range))) {
      for (const [name, value] of Object.entries(withService(selected.service, group.labels))) add(name, value);
      for (const name of group.instanceLabels.filter(isWanted)) instanceLabels.add(name);
      for (const name of group.tagNames.filter(isWanted)) tagNames.add(name);
    }
  }
  for (const { name, values } of await listLabelValues(reader.sql, seriesChoiceOf(selection), [...instanceLabels])) {
    for (const value of values) add(name, value);
  }

  for (const name of tagNames) valuesByName.set(name, valuesByName.get(name) ?? new Set());
  // Ids are too many to list, and the values of other tags take reading.
  const tags = LABEL_TAGS.filter(({ name, idBytes }) => tagNames.has(name) && !idBytes && parameters.limit > 0);
  for (const values of tags.length > 0 ? await readTagValues(reader, selection, tags) : []) {
    for (const [index, value] of values.entries()) if (value) add(tags[index].name, value);
  }

  const search = parameters.search?.toLowerCase() ?? '';
  const rows = Array.from(valuesByName, ([name, all]) => {
    const values = [...all].filter((value) => value.toLowerCase().includes(search)).sort();
    const isCounted = !tagNames.has(name) || tags.some((tag) => tag.name === name);
    return { name, values: values.slice(0, parameters.limit), valueCount: isCounted ? values.length : undefined };
  });
  return { ...selection.range, labels: rows.sort((a, b) => (a.name < b.name ? -1 : 1)) };
}
