import { groupBy } from '../../profile/lists.ts';
import type { FrameKind, Stack } from '../../profile/model.ts';
import { functionDigests, STACK_ID_BYTES, stackIdsByDigests } from '../../profile/stack-id.ts';
import { digestCopier, type ServiceModel, type WindowContent } from '../fleet/model.ts';
import { mix } from '../zipf.ts';
import { type RecordedWindow, type Recording, warmWindows } from './recordings.ts';

/** A release moves the lines of one function in this many. */
const MOVED_FUNCTIONS = 20;

type Frame = [functionIndex: number, line: number];

/** A recording as one release of its program has it. Release 0 is what was recorded. */
export class Release {
  readonly digests: Int32Array;
  readonly stacks: Stack[];
  readonly warmWindows: Map<string, RecordedWindow[]>;
  private readonly ids: BigInt64Array;
  private readonly frames: Map<FrameKind, Frame[]>;

  constructor(
    readonly recording: Recording,
    readonly number = 0,
  ) {
    const isMoved = (functionIndex: number): boolean => mix(functionIndex, 0) % MOVED_FUNCTIONS === 0;
    this.stacks = recording.stacks.map((stack) =>
      Array.from(stack, (value, i) => (i % 2 === 1 && value > 0 && isMoved(stack[i - 1]) ? value + number : value)),
    );
    this.digests = functionDigests(recording.functions);
    this.ids = new BigInt64Array(stackIdsByDigests(this.digests, this.stacks).buffer);
    this.warmWindows = groupBy(warmWindows(recording), ({ type }) => type);
    const frames = new Map<number, Frame>();
    for (const stack of this.stacks) {
      for (let i = 0; i < stack.length; i += 2) frames.set(stack[i] * 2 ** 32 + stack[i + 1], [stack[i], stack[i + 1]]);
    }
    this.frames = groupBy([...frames.values()], ([index]) => recording.functions[index].kind);
  }

  /** A recorded window. `replaced` has stacks that stand in for those at some of its positions. */
  content(
    { type, period, stacks, counts, weights }: RecordedWindow,
    replaced = new Map<number, Stack>(),
  ): WindowContent {
    const ids = new BigInt64Array(stacks.length);
    for (let i = 0; i < stacks.length; i++) ids[i] = this.ids[stacks[i]];
    const newIds = new BigInt64Array(stackIdsByDigests(this.digests, [...replaced.values()]).buffer);
    for (const [index, position] of [...replaced.keys()].entries()) ids[position] = newIds[index];
    const profile = {
      functions: this.recording.functions,
      copyDigest: digestCopier(this.digests),
      stacks: { at: (position: number): Stack => replaced.get(position) ?? this.stacks[stacks[position]] },
      counts,
      weights,
    };
    return { type, period, profile, ids: new Uint8Array(ids.buffer, 0, stacks.length * STACK_ID_BYTES) };
  }

  /** Makes a stack new again with the same known prefix: the first frame after it becomes another of its kind. */
  renewed(stackIndex: number, knownFrames: number, turn: number): Stack {
    const stack = Array.from(this.stacks[stackIndex]);
    const at = Math.min(2 * knownFrames, stack.length - 2);
    const others = this.frames.get(this.recording.functions[stack[at]].kind) ?? [];
    [stack[at], stack[at + 1]] = others[(mix(stackIndex, 1) + turn) % others.length];
    return stack;
  }
}

/** Plays a recording's warm windows in turn for ever, with as many new stacks, of as many new frames, as each had. */
export class RecordedService implements ServiceModel {
  readonly types: string[];
  private readonly played = new Map<string, number>();

  constructor(
    readonly name: string,
    public release: Release,
  ) {
    this.types = [...release.warmWindows.keys()];
  }

  get version(): string {
    return `1.${this.release.number}`;
  }

  nextWindow(type: string): WindowContent {
    const windows = this.release.warmWindows.get(type) ?? [];
    const played = this.played.get(type) ?? 0;
    this.played.set(type, played + 1);
    const window = windows[played % windows.length];
    const turn = Math.floor(played / windows.length);
    const replaced = new Map<number, Stack>();
    for (const [position, knownFrames] of window.knownFrames)
      replaced.set(position, this.release.renewed(window.stacks[position], knownFrames, turn));
    return this.release.content(window, replaced);
  }
}
