import { StackFingerprint } from '../../agent/host/stream/fingerprints.ts';
import type { LazyProfile } from '../../agent/host/stream/window.ts';
import { groupBy } from '../../profile/lists.ts';
import type { FrameKind } from '../../profile/model.ts';
import { codeBounds, fingerprintsOf, sendable } from '../../test/fleet/windows.ts';
import type { ServiceModel, WindowContent } from '../fleet/model.ts';
import { mix } from '../zipf.ts';
import { type RecordedWindow, type Recording, warmWindows } from './recordings.ts';

/** A release moves the lines of one function in this many. */
const MOVED_FUNCTIONS = 20;
/** No class file has a line this high. */
const LINE_LIMIT = 1 << 16;

/** How to make a stack new again, with the same known prefix: the first frame after it becomes another of its kind. */
interface Renewal {
  position: number;
  /** A copy that is changed in place, which costs the generator much less than a copy for each turn. */
  stack: number[];
  /** The frame's offset in the stack, and its depth. */
  at: number;
  depth: number;
  /** The stack's fingerprint without the frame. */
  low: number;
  high: number;
  /** A function and a line for each. */
  others: Int32Array;
  /** Those that follow one prefix take turns, so that no two ever take the same frame. */
  firstOther: number;
  siblingCount: number;
  rank: number;
}

interface WarmWindow {
  content: WindowContent;
  stacks: number[][];
  renewals: Renewal[];
  renewalsByPosition: (Renewal | undefined)[];
}

/** Once every other frame has been taken, they come again on lines that no frame has. */
function renew({ stack, at, others, firstOther, siblingCount, rank }: Renewal, turn: number): number[] {
  const taken = 2 * (turn * siblingCount + rank);
  const other = (2 * firstOther + taken) % others.length;
  stack[at] = others[other];
  stack[at + 1] = others[other + 1] + ((taken / others.length) | 0) * LINE_LIMIT;
  return stack;
}

/** A recording as one release of its program has it. Release 0 is what was recorded. Services can share one. */
export class Release {
  readonly stacks: number[][];
  readonly warmWindows: Map<string, WarmWindow[]>;
  private readonly functionFingerprints: Int32Array;
  private readonly frames: Map<FrameKind, Int32Array>;
  private readonly siblingsByPrefix = new Map<number, Renewal[]>();

  constructor(
    readonly recording: Recording,
    readonly number = 0,
  ) {
    const isMoved = (functionIndex: number): boolean => mix(functionIndex, 0) % MOVED_FUNCTIONS === 0;
    this.stacks = recording.stacks.map((stack) =>
      stack.map((value, i) => (i % 2 === 1 && value > 0 && isMoved(stack[i - 1]) ? value + number : value)),
    );
    this.functionFingerprints = fingerprintsOf(recording.functions);
    const lines = recording.functions.map(() => new Set<number>());
    for (const stack of this.stacks) for (let i = 0; i < stack.length; i += 2) lines[stack[i]].add(stack[i + 1]);
    const frames = lines.flatMap((ofFunction, index) => Array.from(ofFunction, (line) => [index, line]));
    const byKind = groupBy(frames, ([index]) => recording.functions[index].kind);
    this.frames = new Map(Array.from(byKind, ([kind, ofKind]) => [kind, Int32Array.from(ofKind.flat())]));
    const warm = warmWindows(recording).map((window) => this.prepare(window));
    this.warmWindows = groupBy(warm, ({ content }) => content.type);
    for (const siblings of this.siblingsByPrefix.values())
      for (const one of siblings) one.siblingCount = siblings.length;
  }

  /** A recorded window. */
  content({ type, period, stacks, counts, weights }: RecordedWindow): WindowContent {
    const profile = { functions: this.recording.functions, stacks: stacks.map((i) => this.stacks[i]), counts, weights };
    return { type, period, profile: sendable(profile, this.functionFingerprints) };
  }

  private prepare(window: RecordedWindow): WarmWindow {
    const { functionFingerprints } = this;
    const content = this.content(window);
    const stacks = window.stacks.map((index) => this.stacks[index]);
    const renewals = Array.from(window.newFrames, ([position, newFrames]): Renewal => {
      const stack = stacks[position].slice();
      const { start, end } = codeBounds(stack, this.recording.functions);
      const at = end - 2 * Math.max(1, newFrames);
      const depth = (at - start) / 2;
      const path = new StackFingerprint(functionFingerprints).addAll(stack, start, end);
      const { low, high } = path.add(stack[at], stack[at + 1], depth, -1);
      const prefix = new StackFingerprint(functionFingerprints).addAll(stack, start, at).low;
      const siblings = this.siblingsByPrefix.get(prefix) ?? [];
      const others = this.frames.get(this.recording.functions[stack[at]].kind) ?? new Int32Array();
      const firstOther = siblings[0]?.firstOther ?? mix(window.stacks[position], 1) >>> 8;
      const renewal = {
        position,
        stack,
        at,
        depth,
        low,
        high,
        others,
        firstOther,
        siblingCount: 0,
        rank: siblings.length,
      };
      siblings.push(renewal);
      this.siblingsByPrefix.set(prefix, siblings);
      return renewal;
    });
    const renewalsByPosition = new Array<Renewal | undefined>(stacks.length).fill(undefined);
    for (const renewal of renewals) renewalsByPosition[renewal.position] = renewal;
    return { content, stacks, renewals, renewalsByPosition };
  }
}

/** A warm window whose new stacks are new once more. Each turn gives others, which hold until another turn's are read. */
function renewed({ content, stacks, renewals, renewalsByPosition }: WarmWindow, turn: number): WindowContent {
  const { functionFingerprints } = content.profile;
  const stackFingerprints = content.profile.stackFingerprints.slice();
  for (const renewal of renewals) {
    const { position, at, depth, low, high } = renewal;
    const stack = renew(renewal, turn);
    const path = new StackFingerprint(functionFingerprints, low, high).add(stack[at], stack[at + 1], depth);
    stackFingerprints[2 * position] = path.low;
    stackFingerprints[2 * position + 1] = path.high;
  }
  const stackAt = (position: number): number[] => {
    const renewal = renewalsByPosition[position];
    return renewal ? renew(renewal, turn) : stacks[position];
  };
  const profile: LazyProfile = { ...content.profile, stacks: { at: stackAt }, stackFingerprints };
  return { type: content.type, period: content.period, profile };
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
    return renewed(windows[played % windows.length], Math.floor(played / windows.length));
  }
}
