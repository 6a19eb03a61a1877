import type { TagColumn } from '../../profile/tags.ts';
import type { Segment } from '../codecs/directory.ts';
import { encodeSegmentIds, type WindowIds } from '../codecs/id-index.ts';
import type { ServiceState } from './service-state.ts';

/** What tags add to one commit beside its windows. Most commits of most services have none of it. */
export class NewTags {
  private readonly ids: object[] = [];
  private readonly groups = new Map<string, { id: number; name: string }>();

  constructor(
    private readonly state: ServiceState,
    private readonly addBlob: (blob: Uint8Array) => number[],
  ) {}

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
    const [traceKeys, spanKeys, restPlace] = [...keys, rest].map(this.addBlob);
    this.ids.push({ day, serial, first_ms: firstMs, trace_keys: traceKeys, span_keys: spanKeys, rest: restPlace });
  }

  changes(): { ids: object[]; groupTags: object[] } {
    return { ids: this.ids, groupTags: [...this.groups.values()] };
  }

  apply(): void {
    for (const key of this.groups.keys()) this.state.groupTags.add(key);
  }
}
