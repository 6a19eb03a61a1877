import { UserError } from '../../profile/errors.ts';
import type { Recording, Slice, TypedProfile } from '../../profile/formats/imported.ts';
import { canonicalLabels, checkLabels, checkServiceName, type Labels, MODE_LABEL } from '../../profile/labels.ts';
import { sum } from '../../profile/model.ts';
import { stackIds } from '../../profile/stack-id.ts';
import { DAY_MS } from '../../profile/time.ts';
import type { Service } from '../../store/services.ts';
import { idsOf, type NewWindow, type SuppliedStack } from '../../store/write/new-window.ts';
import { MAX_CLOCK_LEAD_MS } from '../../store/write/window-writer.ts';

/** A recording, and where it goes. Its slices' own labels yield to these. */
export interface LabelledRecording extends Recording {
  service: string;
  labels: Labels;
}

/** Windows that one upload may become. */
const MAX_UPLOAD_WINDOWS = 50_000;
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
    // A label that the reader adds must not take a sender past the limit.
    const { [MODE_LABEL]: _mode, ...given } = labels;
    checkLabels(given);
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

export function keptDurationMs({ durationMs }: { durationMs: number }): number {
  return Math.min(MAX_DURATION_MS, Math.max(1, Math.ceil(durationMs)));
}

/** A recording on its way to becoming windows. */
export interface Part {
  recording: LabelledRecording;
  drafts: Draft[];
  windows: NewWindow[];
}

export function checkedParts(recordings: LabelledRecording[]): Part[] {
  const parts = recordings.map((recording): Part => {
    checkServiceName(recording.service);
    return { recording, drafts: recording.profiles.flatMap((profile) => draftsOf(profile, recording)), windows: [] };
  });
  if (sum(parts.map(({ drafts }) => drafts.length)) > MAX_UPLOAD_WINDOWS) {
    throw new UserError(
      `The upload has more than ${MAX_UPLOAD_WINDOWS} sets of type, labels and time. Send it in parts.`,
      'too-large',
    );
  }
  return parts;
}

/** Gives the drafts of one service their times and identities. Returns all of the windows. */
export function addWindows(parts: Part[], runId: Uint8Array, { windowsFromMs, windowDays }: Service): NewWindow[] {
  const oldestMs = Math.max(windowsFromMs, Date.now() - windowDays * DAY_MS + RETENTION_MARGIN_MS);
  const sequences = new Map<string, number>();
  return parts.flatMap((part) => {
    const timeOf = placing(part.recording, part.drafts, oldestMs);
    part.windows = part.drafts.map((draft) => {
      const sequence = sequences.get(draft.type) ?? 0;
      sequences.set(draft.type, sequence + 1);
      return { ...draft, ...timeOf(draft), runId, sequence };
    });
    return part.windows;
  });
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
