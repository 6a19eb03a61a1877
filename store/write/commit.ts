import { randomInt } from 'node:crypto';
import type { Batch, Loss, Receipt, Window } from '../../profile/batch.ts';
import { ByteWriter } from '../../profile/bytes.ts';
import { canonicalLabels } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { DAY_MS, floorTo, HOUR_MS, MINUTE_MS } from '../../profile/time.ts';
import { encodeDirectory, type ListedWindow } from '../codecs/directory.ts';
import { encodeEntries, positionsByStack } from '../codecs/entries.ts';
import { type WindowIds, windowIdsOf } from '../codecs/id-index.ts';
import { encodeSignals } from '../codecs/signal-columns.ts';
import { encodeNewStacks } from '../codecs/stack-blob.ts';
import type { Queries } from '../database.ts';
import { isShort } from '../read/window-times.ts';
import type { Service } from '../services.ts';
import { ID_DAYS } from '../trace-ids.ts';
import { MAX_SEGMENT_WINDOWS, SEGMENT_SPAN_MS } from '../windows.ts';
import { NewNames } from './new-names.ts';
import { DictionaryWriter, type NumberedStacks, type Numbers, type SeenOnce } from './new-stacks.ts';
import { NewTags } from './new-tags.ts';
import { identityOf, type KnownSeries, resolveSeries, type SeriesRef, type WantedSeries } from './series-writer.ts';
import type { Numbering, ServiceState } from './service-state.ts';

/** A row's header, keys and index entries, for the estimate of a service's size. */
const ROW_OVERHEAD_BYTES = 300;
/** Nodes and entries that even a very busy machine packs in a millisecond. */
const ITEMS_A_MS = 50;

/** What one service may add in one day. */
export interface Quotas {
  series: number;
  stacks: number;
  functions: number;
}

/** What all commits of one writer share. */
export interface WriterCaches {
  quotas: Quotas;
  series: KnownSeries;
  seenOnce: SeenOnce;
}

/** A window that has its place in time. */
export interface Placed {
  window: Window;
  startMs: number;
  day: number;
  isOverQuota: boolean;
}

export interface PlacedBatch {
  batch: Batch;
  placed: Placed[];
  /** Set by the commit. Of the dictionary of its last window. */
  numbers?: Numbers;
}

/** A window that is ready for a segment. */
export interface PackedWindow extends ListedWindow {
  entries: Uint8Array;
  ids?: WindowIds;
}

/** Where a blob lies among all of a commit's, as `substr` takes it. */
type BlobPlace = [start: number, length: number];

/** Packing sends no statement, and Postgres ends a transaction that idles. This raises its limit, if it has one. */
export async function allowTimeToPack(sql: Queries, items: number): Promise<void> {
  const extraMs = Math.ceil(items / ITEMS_A_MS);
  if (extraMs < 5000) return;
  await sql`
    select set_config(name, (setting::int + ${extraMs}::int)::text, true) from pg_settings
    where name = 'idle_in_transaction_session_timeout' and setting <> '0'`;
}

/** The changes that one commit makes to one service. Nothing of it is cached before `apply`. */
export class Commit {
  readonly service: Service;
  readonly names: NewNames;
  private readonly tags: NewTags;
  private readonly dictionaries = new Map<number, DictionaryWriter>();
  private readonly blobs = new ByteWriter();
  private readonly series = new Map<Placed, SeriesRef>();
  private readonly seriesToCache = new Map<string, SeriesRef>();
  private readonly lifetimes = new Map<number, SeriesRef>();
  private readonly segments: { day: number; serial: number; stacks?: BlobPlace }[] = [];
  private readonly receipts = new Map<string, { runId: string; type: string; ranges: string[]; startMs: number }>();
  private readonly losses: object[] = [];
  private readonly afterCommit: (() => void)[] = [];

  constructor(
    private readonly state: ServiceState,
    private readonly caches: WriterCaches,
  ) {
    this.service = { ...state.service, instanceLabels: [...state.service.instanceLabels] };
    this.names = new NewNames(state, caches.quotas.functions);
    this.tags = new NewTags(state, (blob) => this.addBlobs([blob]));
  }

  dictionaryOf(day: number): DictionaryWriter {
    const { state, caches } = this;
    const shared = { cache: state.cache, seenOnce: caches.seenOnce, stackQuota: caches.quotas.stacks };
    const dictionary =
      this.dictionaries.get(day) ?? new DictionaryWriter(state.numberings.get(day) as Numbering, this.names, shared);
    this.dictionaries.set(day, dictionary);
    return dictionary;
  }

  /** Gives each window its series. Without a transaction that has the service's lock, it can use only the cache. */
  async findSeries(batches: PlacedBatch[], locked?: Queries): Promise<boolean> {
    const { service, state, caches } = this;
    const known = new Map<string, SeriesRef>();
    const wanted: Parameters<typeof resolveSeries>[2] = new Map();
    const drafts = batches.flatMap(({ batch, placed }) =>
      placed.map((place): [Placed, string, WantedSeries] => {
        const { type, unit, labels, runStartMs, durationMs } = place.window;
        const endMs = place.startMs + (batch.loss?.isAlone ? durationMs : 0);
        const lifetime = { firstMs: floorTo(place.startMs, MINUTE_MS), lastMs: floorTo(endMs, MINUTE_MS) + MINUTE_MS };
        const draft = { type, unit, labels: canonicalLabels(labels), runStartMs, ...lifetime };
        const identity = identityOf(draft);
        const cached = caches.series.get(`${state.scope}${identity}`);
        // Retention may have removed one that ended earlier.
        if (cached && cached.lastMs > service.windowsFromMs) known.set(identity, { ...cached });
        else wanted.set(identity, [draft, this.dictionaryOf(place.day).usage]);
        return [place, identity, draft];
      }),
    );
    if (wanted.size > 0) {
      if (!locked) return false;
      for (const [identity, series] of await resolveSeries(locked, service, wanted, caches.quotas.series))
        known.set(identity, series);
    }
    for (const [place, identity, { firstMs, lastMs }] of drafts) {
      const series = known.get(identity) as SeriesRef;
      this.series.set(place, series);
      if (!series.isOverflow) this.seriesToCache.set(`${state.scope}${identity}`, series);
      if (firstMs >= series.firstMs && lastMs <= series.lastMs) continue;
      const other = this.lifetimes.get(series.id) ?? series;
      series.firstMs = Math.min(series.firstMs, other.firstMs, firstMs);
      series.lastMs = Math.max(series.lastMs, other.lastMs, lastMs);
      this.lifetimes.set(series.id, series);
    }
    return true;
  }

  /** Packs batches whose series have been found. */
  add(batches: PlacedBatch[]): void {
    const byDay = new Map<number, PackedWindow[]>();
    for (const one of batches) {
      const { batch, placed } = one;
      const [first] = placed;
      for (const receipt of batch.receipts) this.addReceipt(receipt, first.startMs);
      if (batch.loss) this.addLoss(first, batch.loss);
      if (batch.loss?.isAlone) continue;
      const isAllNumbered = !!batch.wantsAllNumbered || placed.length > 1;
      for (const [day, ofDay] of groupBy(placed, (place) => place.day)) {
        const windows = ofDay.map(({ window }) => window);
        const numbered = this.dictionaryOf(day).number(batch.stacks, windows, isAllNumbered);
        const packed = byDay.get(day) ?? [];
        for (const place of ofDay) packed.push(this.pack(place, numbered));
        byDay.set(day, packed);
        one.numbers = numbered;
      }
    }
    for (const [day, packed] of byDay) {
      // So that a segment holds few groups, and a query of one type passes over the others.
      const firstMs = packed.reduce((earliest, { startMs }) => Math.min(earliest, startMs), Infinity);
      const spanOf = ({ startMs }: PackedWindow): number => floorTo(startMs - firstMs, SEGMENT_SPAN_MS);
      packed.sort((a, b) => spanOf(a) - spanOf(b) || a.groupId - b.groupId);
      this.addSegments(day, packed, this.service.lastSerial + 1);
      this.service.lastSerial += packed.length;
    }
  }

  /** Adds windows of one day with consecutive serials. All stacks of that day must be numbered by now. */
  addSegments(day: number, windows: PackedWindow[], firstSerial: number): void {
    const { usage } = this.dictionaryOf(day);
    for (let from = 0, to = 0; from < windows.length; from = to) {
      let firstMs = windows[from].startMs;
      for (let lastMs = firstMs; to < Math.min(windows.length, from + MAX_SEGMENT_WINDOWS); to++) {
        const { startMs } = windows[to];
        if (Math.max(lastMs, startMs) - Math.min(firstMs, startMs) >= SEGMENT_SPAN_MS) break;
        firstMs = Math.min(firstMs, startMs);
        lastMs = Math.max(lastMs, startMs);
      }
      const own = windows.slice(from, to);
      const serial = firstSerial + to - 1;
      const dictionarySize = usage.frames + usage.nodes;
      const directory = encodeDirectory({ day, serial, firstMs, dictionary: usage.dictionary, dictionarySize }, own);
      const row = {
        day,
        serial,
        first_ms: firstMs,
        dictionary: usage.dictionary,
        dictionary_size: dictionarySize,
        has_short_window: own.some(isShort),
        group_ids: [...new Set(own.map(({ groupId }) => groupId))],
        series_ids: [...new Set(own.map(({ seriesId }) => seriesId))],
        directory: this.addBlobs([directory]),
        entries: this.addBlobs(own.map(({ entries }) => entries)),
      };
      this.segments.push(row);
      const ids = own.map((window) => window.ids);
      this.tags.addSegment({ day, serial, firstMs }, ids);
      usage.bytes += ROW_OVERHEAD_BYTES + directory.length + row.entries[1];
      this.service.firstMs = Math.min(this.service.firstMs ?? firstMs, firstMs);
    }
  }

  /** Returns false, having changed nothing, if the service is no longer as the state has it. */
  async send(sql: Queries): Promise<boolean> {
    const { service, state, segments } = this;
    for (const [day, dictionary] of this.dictionaries) {
      const { usage, numbering } = dictionary;
      const added = dictionary.finish();
      const first = segments.find((segment) => segment.day === day);
      if (added && first) first.stacks = this.addBlobs([encodeNewStacks(added)]);
      usage.bytes += first?.stacks?.[1] ?? 0;
      this.afterCommit.push(() => {
        if (added) numbering.learn(added);
        numbering.usage = usage;
      });
    }
    const { blocks, apply } = this.names.finish();
    this.afterCommit.push(apply);
    service.functionCount = this.names.count;
    const last = segments.at(-1);
    // A commit with no segment leaves no mark to check later, so nothing of it is cached.
    if (last) Object.assign(service, { mark: randomInt(2 ** 48 - 1), markDay: last.day, markSerial: last.serial });
    else this.seriesToCache.clear();

    const changes = {
      now_ms: Date.now(),
      service: {
        last_mark: state.service.mark,
        windows_from_ms: service.windowsFromMs,
        mark: service.mark,
        mark_day: service.markDay,
        mark_serial: service.markSerial,
        last_serial: service.lastSerial,
        function_count: service.functionCount,
        first_ms: service.firstMs,
        instance_labels: service.instanceLabels,
      },
      receipts: Array.from(this.receipts.values(), ({ runId, type, ranges, startMs }) => ({
        run_id: runId,
        type,
        sequences: `{${ranges.join()}}`,
        first_start_ms: startMs,
      })),
      segments,
      days: Array.from(this.dictionaries.values(), ({ usage }) => usage),
      names: blocks.map(({ first, last, names }) => ({
        first_number: first,
        last_number: last,
        names: this.addBlobs([names]),
      })),
      lifetimes: [...this.lifetimes.values()],
      losses: this.losses,
      ...this.tags.changes(),
    };
    // Citus hands the call to the service's node only if it is the whole statement.
    const [{ isDone }] = await sql<{ isDone: boolean }[]>`
      select commit_windows(${service.id}, ${JSON.stringify(changes)}::text::jsonb, ${this.blobs.finish()}) as "isDone"`;
    return isDone;
  }

  /** Tells the caches, once the transaction has committed. */
  apply(): void {
    for (const step of this.afterCommit) step();
    for (const [key, series] of this.seriesToCache) this.caches.series.set(key, series);
    this.tags.apply();
    this.state.service = this.service;
  }

  private pack(place: Placed, numbered: NumberedStacks): PackedWindow {
    const { window, startMs, day } = place;
    const { durationMs, failedSamples } = window;
    const { id: seriesId, groupId, isOverflow } = this.series.get(place) as SeriesRef;
    const dictionary = this.dictionaryOf(day);
    const [content, touched] = dictionary.entriesOf(window, numbered);
    const samples = sum(window.counts);
    const causes = new Map<string, number>(touched);
    if (isOverflow) causes.set('series_quota', samples);
    place.isOverQuota = causes.size > 0;
    if (startMs !== window.startMs) causes.set('moved', samples);
    dictionary.usage.overQuotaWindows += Number(place.isOverQuota);
    dictionary.usage.movedWindows += Number(causes.has('moved'));
    const ofHour = { runId: new Uint8Array(), sequence: Math.floor(startMs / HOUR_MS), isAlone: false };
    for (const [cause, count] of causes) this.addLoss(place, { ...ofHour, cause, samples: count });
    const { tags } = content;
    this.tags.addWindow(groupId, tags);
    const keepsIds = tags.some(({ tag }) => tag.idBytes) && startMs >= Date.now() - ID_DAYS * DAY_MS;
    const ids = keepsIds ? windowIdsOf(tags, positionsByStack(content.stacks)) : undefined;
    const entries = encodeEntries({ ...content, tags: tags.filter(({ tag }) => !tag.idBytes) });
    const weight = sum(window.weights);
    const listed = { seriesId, groupId, startMs, durationMs, samples, failedSamples, weight, bytes: entries.length };
    return { ...listed, signals: window.signals && encodeSignals(window.signals), entries, ids };
  }

  private addReceipt({ runId: bytes, type, from, to, offsetMs = 0 }: Receipt, startMs: number): void {
    const runId = Buffer.from(bytes).toString('hex');
    const receipt = this.receipts.get(runId + type) ?? { runId, type, ranges: [], startMs: startMs + offsetMs };
    receipt.ranges.push(`[${from},${to})`);
    this.receipts.set(runId + type, receipt);
  }

  /** The loss of a window that is stored lies where that starts, so that they are always in the same answers. */
  private addLoss(place: Placed, { cause, runId, sequence, samples, isAlone }: Loss): void {
    const { id, groupId } = this.series.get(place) as SeriesRef;
    this.losses.push({
      series_id: id,
      group_id: groupId,
      cause,
      run_id: Buffer.from(runId).toString('hex'),
      sequence,
      from_ms: place.startMs,
      to_ms: place.startMs + (isAlone ? Math.max(1, place.window.durationMs) : 1),
      samples,
    });
  }

  private addBlobs(blobs: Uint8Array[]): BlobPlace {
    const start = this.blobs.length;
    for (const blob of blobs) this.blobs.bytes(blob);
    return [start + 1, this.blobs.length - start];
  }
}
