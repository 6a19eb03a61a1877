import { quote, UserError } from '../../profile/errors.ts';
import { canonicalLabels, type Labels, labelValue, PER_INSTANCE_LABELS, VERSION_LABEL } from '../../profile/labels.ts';
import { DAY_MS } from '../../profile/time.ts';
import { type Group, listGroups } from '../catalog.ts';
import type { Queries } from '../database.ts';
import type { Service } from '../services.ts';

/**
 * What one service and type may use within a day: sets of shared labels apart from the version, versions, and groups.
 * A group costs a summary a minute, but versions mostly follow one another.
 */
const MAX_LABEL_SETS = 64;
const MAX_VERSIONS = 256;
const MAX_GROUPS = 1024;
export const MAX_TYPES = 100;

export interface SeriesDraft {
  type: string;
  unit: string;
  labels: Labels;
  firstMs: number;
  lastMs: number;
}

function without(labels: Labels, names: string[]): Labels {
  return canonicalLabels(Object.fromEntries(Object.entries(labels).filter(([name]) => !names.includes(name))));
}

function countDistinct(labelSets: Labels[], ignored: string[]): number {
  return new Set(labelSets.map((labels) => JSON.stringify(without(labels, ignored)))).size;
}

/** The label that must stop splitting summaries for these groups to be few enough, if any. */
function crowdingLabel(labelSets: Labels[]): string | undefined {
  const valueCount = (name: string): number => new Set(labelSets.map((labels) => labelValue(labels, name))).size;
  if (VERSION_LABEL in labelSets[0] && valueCount(VERSION_LABEL) > MAX_VERSIONS) return VERSION_LABEL;
  const isCrowded =
    countDistinct(labelSets, [VERSION_LABEL]) > MAX_LABEL_SETS || countDistinct(labelSets, []) > MAX_GROUPS;
  const names = isCrowded ? [...new Set(labelSets.flatMap(Object.keys))] : [];
  return names.filter((name) => name !== VERSION_LABEL).sort((a, b) => valueCount(b) - valueCount(a))[0];
}

/**
 * Finds the summary group of each new series. A label that would make too many groups becomes a label of single JVMs:
 * the version only for the series at hand, and any other for good, in `service.instanceLabels`.
 */
export class Grouping {
  private constructor(
    private readonly sql: Queries,
    private readonly service: Service,
    private readonly groups: Group[],
  ) {}

  static async load(sql: Queries, service: Service): Promise<Grouping> {
    return new Grouping(sql, service, [...(await listGroups(sql, { serviceId: service.id }))]);
  }

  async groupIdOf(series: SeriesDraft): Promise<number> {
    const peers = this.groups.filter(({ type }) => type === series.type);
    const active = peers.filter(({ lastMs }) => lastMs > series.firstMs - DAY_MS);
    this.checkType(series, peers);
    const perInstance = [...PER_INSTANCE_LABELS, ...this.service.instanceLabels];
    for (;;) {
      const labels = without(series.labels, perInstance);
      const instanceLabels = Object.keys(series.labels).filter((name) => perInstance.includes(name));
      const existing = peers.find(
        (group) =>
          group.instanceLabels.join() === instanceLabels.join() &&
          JSON.stringify(canonicalLabels(group.labels)) === JSON.stringify(labels),
      );
      if (existing) return existing.id;

      const crowding = crowdingLabel([labels, ...active.map((group) => without(group.labels, perInstance))]);
      if (crowding === undefined) return this.insertGroup({ ...series, labels }, instanceLabels);
      perInstance.push(crowding);
      if (crowding !== VERSION_LABEL) this.service.instanceLabels.push(crowding);
    }
  }

  private checkType({ type, unit }: SeriesDraft, peers: Group[]): void {
    const service = quote(this.service.name);
    if (peers.length > 0 && peers[0].unit !== unit) {
      throw new UserError(`The type ${type} of ${service} is in ${peers[0].unit}, not ${unit}. Use another type name.`);
    }
    if (peers.length === 0 && new Set(this.groups.map((group) => group.type)).size >= MAX_TYPES) {
      throw new UserError(`The service ${service} already has ${MAX_TYPES} profile types. Use one of them.`);
    }
  }

  private async insertGroup(draft: SeriesDraft, instanceLabels: string[]): Promise<number> {
    const { sql, service } = this;
    const [{ id }] = await sql<{ id: number }[]>`
      insert into series_groups (service_id, type, unit, labels, instance_labels, first_ms, last_ms)
      values (${service.id}, ${draft.type}, ${draft.unit}, ${sql.json(draft.labels)}, ${instanceLabels}::text[],
        ${draft.firstMs}, ${draft.lastMs})
      returning id`;
    this.groups.push({ ...draft, id, serviceId: service.id, instanceLabels, tagNames: [] });
    return id;
  }
}
