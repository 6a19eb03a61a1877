import { quote, UserError } from '../../profile/errors.ts';
import { canonicalLabels, type Labels, labelValue, PER_INSTANCE_LABELS } from '../../profile/labels.ts';
import { DAY_MS } from '../../profile/time.ts';
import { type Group, listGroups } from '../catalog.ts';
import type { Commit } from './commit.ts';

/** Groups of one service and type that may be in use within a day. Each costs a summary a minute. */
const MAX_ACTIVE_GROUPS = 64;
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

/** Finds the summary group of each new series. A label that would make too many groups becomes a per-instance label. */
export class Grouping {
  private constructor(
    private readonly commit: Commit,
    private readonly groups: Group[],
  ) {}

  static async load(commit: Commit): Promise<Grouping> {
    return new Grouping(commit, [...(await listGroups(commit.sql, { serviceId: commit.service.id }))]);
  }

  async groupIdOf(series: SeriesDraft): Promise<number> {
    const peers = this.groups.filter(({ type }) => type === series.type);
    const active = peers.filter(({ lastMs }) => lastMs > series.firstMs - DAY_MS);
    this.checkType(series, peers);
    for (;;) {
      const perInstance = [...PER_INSTANCE_LABELS, ...this.commit.service.instanceLabels];
      const labels = without(series.labels, perInstance);
      const instanceLabels = Object.keys(series.labels).filter((name) => perInstance.includes(name));
      const existing = peers.find(
        (group) =>
          group.instanceLabels.join() === instanceLabels.join() &&
          JSON.stringify(canonicalLabels(group.labels)) === JSON.stringify(labels),
      );
      if (existing) return existing.id;

      const labelSets = [labels, ...active.map((group) => without(group.labels, perInstance))];
      const isCrowded = new Set(labelSets.map((set) => JSON.stringify(set))).size > MAX_ACTIVE_GROUPS;
      const valueCount = (name: string): number => new Set(labelSets.map((set) => labelValue(set, name))).size;
      const [busiest] = isCrowded
        ? [...new Set(labelSets.flatMap(Object.keys))].sort((a, b) => valueCount(b) - valueCount(a))
        : [];
      if (busiest === undefined) return this.insertGroup({ ...series, labels }, instanceLabels);
      this.commit.service.instanceLabels.push(busiest);
    }
  }

  private checkType({ type, unit }: SeriesDraft, peers: Group[]): void {
    const service = quote(this.commit.service.name);
    if (peers.length > 0 && peers[0].unit !== unit) {
      throw new UserError(`The type ${type} of ${service} is in ${peers[0].unit}, not ${unit}. Use another type name.`);
    }
    if (peers.length === 0 && new Set(this.groups.map((group) => group.type)).size >= MAX_TYPES) {
      throw new UserError(`The service ${service} already has ${MAX_TYPES} profile types. Use one of them.`);
    }
  }

  private async insertGroup(draft: SeriesDraft, instanceLabels: string[]): Promise<number> {
    const { sql, service } = this.commit;
    const [{ id }] = await sql<{ id: number }[]>`
      insert into series_groups (service_id, type, unit, labels, instance_labels, first_ms, last_ms)
      values (${service.id}, ${draft.type}, ${draft.unit}, ${sql.json(draft.labels)}, ${instanceLabels}::text[],
        ${draft.firstMs}, ${draft.lastMs})
      returning id`;
    this.groups.push({ ...draft, id, serviceId: service.id, instanceLabels });
    return id;
  }
}
