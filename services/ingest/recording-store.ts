import { createHash } from 'node:crypto';
import { UserError } from '../../profile/errors.ts';
import type { Recording, Slice, TypedProfile } from '../../profile/formats/imported.ts';
import { canonicalLabels, checkLabels, checkServiceName, type Labels } from '../../profile/labels.ts';
import { groupBy } from '../../profile/lists.ts';
import { sum } from '../../profile/model.ts';
import { stackIds } from '../../profile/stack-id.ts';
import { DAY_MS } from '../../profile/time.ts';
import type { Sql } from '../../store/database.ts';
import { receiptsOfRun } from '../../store/run-receipts.ts';
import { ensureService } from '../../store/services.ts';
import {
  idsOf,
  type NewWindow,
  type Quotas,
  type SuppliedStack,
  type WriteResult,
} from '../../store/write/new-window.ts';
import { MAX_CLOCK_LEAD_MS, WindowWriter } from '../../store/write/window-writer.ts';

/** A recording, and where it goes. Its slices' own labels yield to these. */
export interface LabelledRecording extends Recording {
  service: string;
  labels: Labels;
}

/** Where one recording went. */
export interface Stored {
  duplicate: boolean;
  moved: boolean;
  overQuota: boolean;
  fromMs: number;
  toMs: number;
}

/** Windows that one upload may become. */
export const MAX_UPLOAD_WINDOWS = 50_000;
const STACK_CACHE_BYTES = 16 << 20;
/** A recording that starts this close to the end of retention could pass it while it is stored. */
const RETENTION_MARGIN_MS = 60_000;
const MAX_DURATION_MS = 366 * DAY_MS;

/** A window that lacks only its identity and its place in time. */
type Draft = Omit<NewWindow, 'runId' | 'sequence' | 'startMs' | 'fallbackStartMs'> & { offsetMs: number };

/** Looks a slice's stacks up in their profile. A long recording has millions of entries, too many to copy into maps. */
class SliceStacks extends Map<number, SuppliedStack> {
  constructor(
    private readonly all: SuppliedStack[],
    private readonly indexes: ArrayLike<number>,
  ) {
    super();
  }

  override get(position: number): SuppliedStack {
    return this.all[this.indexes[position]];
  }
}

function draftsOf({ type, unit, period, profile, slices }: TypedProfile, recording: LabelledRecording): Draft[] {
  const { functions, stacks, counts, weights } = profile;
  if (!(Math.max(period, sum(counts)) <= 2 ** 40 && sum(weights) < 2 ** 63)) {
    throw new UserError(
      `The ${type} values add up to more than any profile can. If they are nanoseconds, set rate to 1000000000.`,
    );
  }
  if (stacks.length === 0) return [];
  const ids = idsOf(stackIds(profile));
  const supplied = stacks.map((frames) => ({ functions, frames }));
  const { durationMs } = recording;
  const whole = (): Slice => ({ offsetMs: 0, durationMs, labels: {}, stacks: [...stacks.keys()], counts, weights });
  return (slices ?? [whole()]).map(({ stacks: indexes, ...slice }) => {
    const labels = canonicalLabels({ ...slice.labels, ...recording.labels });
    checkLabels(labels);
    const sliceIds = new BigInt64Array(indexes.length);
    for (let position = 0; position < indexes.length; position++) sliceIds[position] = ids[indexes[position]];
    return {
      ...slice,
      ...{ type, unit, period, labels, runStartMs: 0, failedSamples: 0, droppedSamples: 0 },
      durationMs: keptDurationMs(slice),
      stackIds: sliceIds,
      supplied: new SliceStacks(supplied, indexes),
    };
  });
}

function keptDurationMs({ durationMs }: { durationMs: number }): number {
  return Math.min(MAX_DURATION_MS, Math.max(1, Math.ceil(durationMs)));
}

/** The one way by which imports and pushes enter the store. */
export class RecordingStore {
  private readonly writer: WindowWriter;

  constructor(
    private readonly sql: Sql,
    quotas: Quotas,
  ) {
    this.writer = new WindowWriter(sql, quotas, STACK_CACHE_BYTES);
  }

  /**
   * Checks all the recordings, then stores them in one transaction. `identity` is an upload's parameters and body: the same one counts
   * once, so it must always come with the same recordings in the same order. Results are in that order.
   */
  async store(identity: (string | Uint8Array)[], recordings: LabelledRecording[]): Promise<Stored[]> {
    const parts = recordings.map((recording) => {
      checkServiceName(recording.service);
      const drafts = recording.profiles.flatMap((profile) => draftsOf(profile, recording));
      return { recording, drafts, windows: [] as NewWindow[] };
    });
    if (sum(parts.map(({ drafts }) => drafts.length)) > MAX_UPLOAD_WINDOWS) {
      throw new UserError(
        `The upload has more than ${MAX_UPLOAD_WINDOWS} sets of type, labels and time. Send it in parts.`,
        'too-large',
      );
    }

    const hash = identity.reduce((sofar, part) => sofar.update(part), createHash('sha256'));
    const filled = parts.filter(({ drafts }) => drafts.length > 0);
    const byService = new Map<string, NewWindow[]>();
    for (const [service, ofService] of groupBy(filled, ({ recording }) => recording.service)) {
      // A receipt belongs to one service, so each further service of an upload is a run of its own.
      const runHash = byService.size === 0 ? hash.copy() : hash.copy().update(service);
      const runId = runHash.digest().subarray(0, 16);
      const { windowsFromMs, windowDays } = await ensureService(this.sql, service);
      const oldestMs = Math.max(windowsFromMs, Date.now() - windowDays * DAY_MS + RETENTION_MARGIN_MS);
      // An earlier release may have given a type another name, which the writer would not know for the same.
      const types = new Set(ofService.flatMap(({ drafts }) => drafts.map(({ type }) => type)));
      const earlier = (await receiptsOfRun(this.sql, runId)).find(({ type }) => !types.has(type));
      if (earlier) {
        const duplicate = { outcome: 'duplicate', startMs: earlier.startMs } as const;
        return recordings.map((recording) => storedOf(recording, 0, [duplicate]));
      }
      const sequences = new Map<string, number>();
      for (const part of ofService) {
        const timeOf = placing(part.recording, part.drafts, oldestMs);
        part.windows = part.drafts.map((draft) => {
          const sequence = sequences.get(draft.type) ?? 0;
          sequences.set(draft.type, sequence + 1);
          return { ...draft, ...timeOf(draft), runId, sequence };
        });
      }
      byService.set(
        service,
        ofService.flatMap(({ windows }) => windows),
      );
    }

    const results = new Map<NewWindow, WriteResult>();
    const written = (await this.writer.writeAll([...byService])).flat();
    for (const [index, window] of [...byService.values()].flat().entries()) results.set(window, written[index]);
    return parts.map(({ recording, drafts, windows }) =>
      storedOf(
        recording,
        drafts[0]?.offsetMs ?? 0,
        windows.flatMap((window) => results.get(window) ?? []),
      ),
    );
  }
}

/** A recording moves as a whole or not at all, so that it keeps its timeline. */
function placing(
  recording: Recording,
  drafts: Draft[],
  oldestMs: number,
): (draft: Draft) => Pick<NewWindow, 'startMs' | 'fallbackStartMs'> {
  const nowMs = Date.now();
  const endingNowMs = nowMs - keptDurationMs(recording);
  const startMs = Math.floor(recording.startMs) || endingNowMs;
  const fits = startMs >= oldestMs && drafts.every(({ offsetMs }) => startMs + offsetMs <= nowMs + MAX_CLOCK_LEAD_MS);
  // The writer moves a window that starts in 1970 to its fallback, and counts it as moved.
  return ({ offsetMs }) => ({ startMs: fits ? startMs + offsetMs : 0, fallbackStartMs: endingNowMs + offsetMs });
}

function storedOf(recording: Recording, firstOffsetMs: number, results: WriteResult[]): Stored {
  const [first] = results;
  if (first?.outcome === 'needs-stacks') throw new Error('An upload supplies all of its stacks.');
  const fromMs = first ? first.startMs - firstOffsetMs : recording.startMs;
  return {
    duplicate: results.some(({ outcome }) => outcome === 'duplicate'),
    moved: first?.outcome === 'stored' && first.isMoved,
    overQuota: results.some((result) => result.outcome === 'stored' && result.isOverQuota),
    fromMs,
    toMs: fromMs + keptDurationMs(recording),
  };
}
