import { type FunctionInfo, tagValue, threadTag } from '../../profile/model.ts';
import { withoutRequestText } from '../../profile/normalise.ts';
import { ENDPOINT_TAG, MAX_NEW_ENDPOINTS, OTHER_ENDPOINTS, tagFrame } from '../../profile/tags.ts';
import { encodeNames } from '../codecs/name-blob.ts';
import type { NameBlock } from '../function-names.ts';
import type { DayUsage, ServiceState } from './service-state.ts';

/** What one service may add in a day. Real ones have dozens, so more come from names that vary with the work. */
export const MAX_NEW_POOLS = 256;
/** A last block with fewer names is written again with the next ones: small blocks compress badly and are slow to read. */
const LEAST_BLOCK_NAMES = 64;
/** A reader decodes a whole block for one name. */
const MAX_BLOCK_NAMES = 4096;

/** Senders name threads as they please, so the text of requests is cut here, where all of them pass. */
function withoutRequest(info: FunctionInfo): FunctionInfo {
  if (info.kind !== 'thread') return info;
  const thread = tagValue(info);
  const kept = withoutRequestText(thread);
  return kept === thread ? info : threadTag(kept);
}

/** A pool's name has `N` for each number. With digits it is one thread's, which its sender was told to keep apart. */
function isPool({ kind, name }: FunctionInfo): boolean {
  return kind === 'thread' && !/\d/.test(name.replace(/\b(?:C[12]|G1)\b/g, ''));
}

/** Numbers the functions of one commit by name. A new one keeps the file and the kind that it first comes with. */
export class NewNames {
  private readonly added: FunctionInfo[] = [];
  private readonly numbers = new Map<string, number>();

  constructor(
    private readonly state: ServiceState,
    private readonly quota: number,
  ) {}

  get count(): number {
    return this.state.names.count + this.added.length;
  }

  /** 0 if it has none. */
  find(name: string): number {
    return this.state.names.numberOf(name) || (this.numbers.get(name) ?? 0);
  }

  /** 0 if it is new and the day's quota is spent. */
  numberOf(given: FunctionInfo, usage: DayUsage): number {
    const info = withoutRequest(given);
    return this.find(info.name) || this.numberWithinQuota(info, usage);
  }

  hasRoom(usage: DayUsage): boolean {
    return usage.newFunctions < this.quota;
  }

  /** The number of a name that stands for others, whatever the quotas. */
  standIn(info: FunctionInfo): number {
    return this.find(info.name) || this.add(info);
  }

  /** The blocks to write, and how to tell the state once they are committed. */
  finish(): { blocks: NameBlock[]; apply(): void } {
    const { state, added } = this;
    const kept = added.length > 0 && state.lastNames.length < LEAST_BLOCK_NAMES ? state.lastNames : [];
    const first = state.names.count - kept.length + 1;
    const functions = [...kept, ...added];
    const blocks: NameBlock[] = [];
    let { lastNames } = state;
    for (let start = 0; start < functions.length; start += MAX_BLOCK_NAMES) {
      lastNames = functions.slice(start, start + MAX_BLOCK_NAMES);
      blocks.push({ first: first + start, last: first + start + lastNames.length - 1, names: encodeNames(lastNames) });
    }
    const apply = (): void => {
      state.names.add(first, functions);
      state.lastNames = lastNames;
    };
    return { blocks, apply };
  }

  private numberWithinQuota(info: FunctionInfo, usage: DayUsage): number {
    const isEndpoint = info.kind === ENDPOINT_TAG.kind;
    if (isEndpoint && (usage.newEndpoints >= MAX_NEW_ENDPOINTS || tagValue(info) === OTHER_ENDPOINTS))
      return this.standIn(tagFrame(ENDPOINT_TAG.kind, OTHER_ENDPOINTS));
    if (!this.hasRoom(usage) || (isPool(info) && usage.newPools >= MAX_NEW_POOLS)) return 0;
    usage.newFunctions++;
    usage.newPools += Number(isPool(info));
    usage.newEndpoints += Number(isEndpoint);
    return this.add(info);
  }

  private add(info: FunctionInfo): number {
    this.added.push(info);
    this.numbers.set(info.name, this.count);
    return this.count;
  }
}
