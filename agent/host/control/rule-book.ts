import { checkedSettings } from '../../../profile/control/rule-checks.ts';
import { EVERY_SERVICE, type RuleSettings } from '../../../profile/control/rules.ts';
import { messageOf } from '../../../profile/errors.ts';
import { type Matcher, parseSelector } from '../../../profile/selector.ts';
import type { Control } from '../../../proto/gen/fleetflame/v1/control_pb.ts';
import type { Log } from '../../../runtime/log.ts';
import { attempt, causeOf, type Folder } from '../folder.ts';
import { StateFile } from '../state-file.ts';

interface KeptRule extends RuleSettings {
  id: number;
  /** By this host's clock, which its agents share; 0 is never. */
  expiresMs: number;
}

export interface LiveRule extends KeptRule {
  matchers: Matcher[];
  /** Why this daemon cannot carry it out, as with a rule from a newer server. It then has no settings. */
  fault: string;
}

interface BookState {
  /** 0 until the server has spoken. */
  revision: number;
  savedMs: number;
  rules: KeptRule[];
  stoppedServices: string[];
  /** What agents call those stopped services that the daemon named. */
  aliases: [service: string, agentName: string][];
}

export interface BookPlace {
  folder: Folder;
  name: string;
}

/** Smaller differences are delays. They move no expiry, since a new one makes agents apply the rule afresh. */
const CLOCK_TOLERANCE_MS = 3000;
const MAX_ALIASES = 1000;
const MAX_ALIAS_LENGTH = 256;

const clockOffsetMs = (): number => Date.now() - performance.now();

function liveRule(rule: KeptRule): LiveRule {
  const matchers = attempt(() => parseSelector(rule.selector)) ?? [];
  try {
    if (rule.probes.length > 0 && rule.expiresMs === 0) throw new Error('Its probes never expire.');
    return { ...rule, ...checkedSettings(rule), matchers, fault: '' };
  } catch (error) {
    const fault = `Its daemon does not take this rule. ${messageOf(error)}`;
    return { ...rule, types: [], intervals: {}, probes: [], matchers, fault };
  }
}

/** The server's latest word, kept on disk so that it holds while the server is away. */
export class RuleBook {
  /** Counts up with every change. */
  edition = 0;
  rules: LiveRule[] = [];
  private readonly file: StateFile<BookState>;
  private readonly state: BookState;
  private offsetMs = clockOffsetMs();
  private isSaved = true;

  constructor(
    private readonly place: BookPlace,
    private readonly log: Log,
  ) {
    const blank = { revision: 0, savedMs: 0, rules: [], stoppedServices: [], aliases: [] };
    this.file = new StateFile<BookState>(place.folder, place.name, blank, log);
    this.state = this.file.state;
    // A clock that was set back meanwhile must not prolong a rule.
    this.shiftExpiries(Math.min(0, Date.now() - this.state.savedMs));
    this.rules = this.state.rules.map(liveRule);
  }

  get revision(): number {
    return this.state.revision;
  }

  get stoppedServices(): readonly string[] {
    return this.state.stoppedServices;
  }

  /** The lines of a spool's `stopped` file. */
  get stoppedNames(): string[] {
    return [...this.state.stoppedServices, ...this.state.aliases.map(([, agentName]) => agentName)];
  }

  replace({ revision, rules, stoppedServices }: Control): void {
    const { state } = this;
    this.keepTime();
    const earlierMs = new Map(state.rules.map(({ id, expiresMs }) => [id, expiresMs]));
    state.revision = Number(revision);
    state.rules = rules.map(({ id, selector, types, intervals, probes, expiresInMs }) => {
      const expiresMs = expiresInMs === 0n ? 0 : Date.now() + Number(expiresInMs);
      const keptMs = earlierMs.get(id) ?? 0;
      const isSame = Math.abs(expiresMs - keptMs) < CLOCK_TOLERANCE_MS;
      return { id, selector, types, intervals, probes, expiresMs: isSame ? keptMs : expiresMs };
    });
    state.stoppedServices = stoppedServices;
    state.aliases = state.aliases.filter(([service]) => stoppedServices.includes(service));
    this.publish(true);
  }

  /** Remembers an agent's name for a service, if that is stopped. */
  noteAlias(service: string, agentName: string): void {
    const { aliases, stoppedServices } = this.state;
    // Agents trim each line, so a padded * would stop every JVM of the spool.
    const isUsable =
      agentName.trim() !== EVERY_SERVICE && agentName.length <= MAX_ALIAS_LENGTH && !/\p{Cc}/u.test(agentName);
    if (!isUsable || !stoppedServices.includes(service) || aliases.length >= MAX_ALIASES) return;
    if (aliases.some((alias) => alias[0] === service && alias[1] === agentName)) return;
    aliases.push([service, agentName]);
    this.publish();
  }

  /** Drops the rules that have expired, and carries the others over a step of the host's clock. */
  keepTime(): void {
    const { state } = this;
    const stepMs = Math.round(clockOffsetMs() - this.offsetMs);
    const hasStepped = Math.abs(stepMs) >= CLOCK_TOLERANCE_MS;
    if (hasStepped) {
      this.offsetMs += stepMs;
      this.shiftExpiries(stepMs);
    }
    const current = state.rules.filter(({ expiresMs }) => expiresMs === 0 || expiresMs > Date.now());
    if (hasStepped || current.length < state.rules.length) {
      state.rules = current;
      this.publish();
    } else if (!this.isSaved) this.save();
  }

  private shiftExpiries(byMs: number): void {
    for (const rule of this.state.rules) if (rule.expiresMs !== 0) rule.expiresMs += byMs;
  }

  private publish(isFromServer = false): void {
    this.rules = this.state.rules.map(liveRule);
    this.edition++;
    this.save(isFromServer);
  }

  /** Each `fleetflame run` of a user shares the file, and one that has lost the server must not undo another's news. */
  private isSuperseded(): boolean {
    const { revision } = new StateFile(this.place.folder, this.place.name, { revision: 0 }, this.log).state;
    return this.isSaved ? revision !== this.state.revision : revision > this.state.revision;
  }

  private save(isFromServer = false): void {
    const { state, place } = this;
    state.savedMs = Date.now();
    try {
      if (!isFromServer && this.isSuperseded()) return;
      if (state.rules.length + state.stoppedServices.length > 0) this.file.save();
      else place.folder.remove(place.name);
      this.isSaved = true;
    } catch (error) {
      if (this.isSaved) this.log.error(`Rules and stops will not outlast a restart: ${causeOf(error)}`);
      this.isSaved = false;
    }
  }
}
