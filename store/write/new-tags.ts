import { ByteWriter } from '../../profile/bytes.ts';
import type { TagColumn } from '../../profile/tags.ts';
import type { Segment } from '../codecs/directory.ts';
import { encodeSegmentIds, type WindowIds } from '../codecs/ids.ts';
import type { Fragment, Queries } from '../database.ts';
import type { DayUsage, ServiceState } from './service-state.ts';

/** What tags add to one commit beside its windows. Most commits of most services have none of it. */
export class NewTags {
  private readonly blobs = new ByteWriter();
  private readonly ids: object[] = [];
  private readonly groups = new Map<string, { id: number; name: string }>();

  constructor(private readonly state: ServiceState) {}

  /** Records which tags a group has, so that queries and the worker look for no others. */
  addWindow(groupId: number, columns: TagColumn<unknown>[]): void {
    for (const { tag } of columns) {
      const key = `${groupId} ${tag.name}`;
      if (!tag.end && !this.state.groupTags.has(key)) this.groups.set(key, { id: groupId, name: tag.name });
    }
  }

  addSegment({ day, serial, firstMs }: Omit<Segment, `dictionary${string}`>, windows: (WindowIds | undefined)[]): void {
    if (!windows.some(Boolean)) return;
    const { keys, rest } = encodeSegmentIds(windows);
    const [traceKeys, spanKeys, restPlace] = [...keys, rest].map((blob) => {
      const start = this.blobs.length + 1;
      this.blobs.bytes(blob);
      return [start, blob.length];
    });
    this.ids.push({ day, serial, first_ms: firstMs, trace_keys: traceKeys, span_keys: spanKeys, rest: restPlace });
  }

  /** A value that stores it all, and is true. Takes the days in which endpoints were added. */
  storing(sql: Queries, days: DayUsage[]): Fragment {
    const { ids, groups, blobs, state } = this;
    if (ids.length + groups.size + days.length === 0) return sql`true`;
    const changes = JSON.stringify({ ids, groups: [...groups.values()], days });
    return sql`commit_tags(${state.service.id}, ${changes}::text::jsonb, ${blobs.finish()})`;
  }

  apply(): void {
    for (const key of this.groups.keys()) this.state.groupTags.add(key);
  }
}
