import { SERVICE_LABEL } from '../../../profile/labels.ts';
import {
  combineRules,
  EVERY_SERVICE,
  isStopped,
  PROBES_NOT_ALLOWED,
  type RuleSettings,
  type Winners,
} from '../../../profile/rules.ts';
import { type Matcher, matchesAll, parseSelector } from '../../../profile/selector.ts';
import type { RunningJvm } from '../../../store/agents.ts';
import type { ControlState, StoredRule } from '../../../store/control/rules.ts';
import { type Reach, STANDINGS, type Standing } from '../api/rules.ts';

type Verdict = [standing: Standing, reason: string];
type ParsedRule = StoredRule & { matchers: Matcher[] };

const STOPPED: Verdict = ['switched-off', 'The rule waits until sampling is resumed'];
const UNCONFIRMED = 'It has not yet confirmed the latest change';

function pickerOf(jvm: RunningJvm): (rule: { matchers: Matcher[] }) => boolean {
  const labels = { ...jvm.labels, [SERVICE_LABEL]: jvm.service };
  return ({ matchers }) => matchesAll(matchers, labels);
}

function outOfReach({ isHostReporting, control }: RunningJvm): Verdict | undefined {
  if (!isHostReporting) return ['unknown', 'Its daemon is stopped or silent'];
  return control.obstacle ? ['cannot', control.obstacle] : undefined;
}

function overridden(rule: ParsedRule, winners: Winners<ParsedRule>): { isWholly: boolean; reason: string } {
  const settings = Object.keys(rule.intervals).map((type) => ({
    name: `the ${type} interval`,
    winner: winners.intervals.get(type),
  }));
  if (rule.types.length > 0) settings.unshift({ name: 'the types', winner: winners.types });
  const lost = settings.filter(({ winner }) => winner !== rule);
  return {
    isWholly: lost.length === settings.length && rule.probes.length === 0,
    reason: lost.map(({ name, winner }) => `Rule ${winner?.id} sets ${name}`).join('. '),
  };
}

function reachOf(judged: [RunningJvm, Verdict][], limit: number): Reach {
  const groups = STANDINGS.map((standing) => judged.filter(([, verdict]) => verdict[0] === standing));
  const listed = groups.flat().slice(0, limit);
  return {
    jvmCount: judged.length,
    standings: STANDINGS.map((standing, i) => ({ standing, jvms: groups[i].length })).filter(({ jvms }) => jvms > 0),
    jvms: listed.map(([{ service, instance, hostName, pid, control }, [standing, reason]]) => {
      return { service, instance, hostName, pid, types: control.types, standing, reason };
    }),
  };
}

/** The JVMs that a rule would pick, and what is known beforehand of how they would take it. */
export function previewReach(rule: RuleSettings, stopped: string[], jvms: RunningJvm[], limit: number): Reach {
  const matchers = parseSelector(rule.selector);
  const foresee = ({ service, control }: RunningJvm): Verdict => {
    if (rule.probes.length > 0 && !control.allowsProbes) return ['refused', PROBES_NOT_ALLOWED];
    return isStopped(stopped, service) ? STOPPED : ['pending', ''];
  };
  const picked = jvms.filter((jvm) => pickerOf(jvm)({ matchers }));
  return reachOf(
    picked.map((jvm) => [jvm, outOfReach(jvm) ?? foresee(jvm)]),
    limit,
  );
}

/** Which of the running JVMs each rule and stop picks, and how each of them stands to it. */
export class FleetReach {
  private readonly stoppedServices: string[];
  private readonly picked = new Map<number, { jvm: RunningJvm; rule: ParsedRule; winners: Winners<ParsedRule> }[]>();

  constructor(
    private readonly state: ControlState,
    private readonly jvms: RunningJvm[],
  ) {
    this.stoppedServices = state.stops.map(({ service }) => service);
    const rules = state.rules.map((rule) => ({ ...rule, matchers: parseSelector(rule.selector) }));
    for (const { id } of rules) this.picked.set(id, []);
    for (const jvm of jvms) {
      const own = rules.filter(pickerOf(jvm));
      const winners = combineRules(own);
      for (const rule of own) this.picked.get(rule.id)?.push({ jvm, rule, winners });
    }
  }

  ofRule(id: number, limit: number): Reach {
    const judged = (this.picked.get(id) ?? []).map(({ jvm, rule, winners }): [RunningJvm, Verdict] => [
      jvm,
      outOfReach(jvm) ?? this.judge(jvm, rule, winners),
    ]);
    return reachOf(judged, limit);
  }

  /** How a service's JVMs stand to its switch, be that off or on. */
  ofSwitch(service: string, limit: number): Reach {
    const own = this.jvms.filter((jvm) => service === EVERY_SERVICE || jvm.service === service);
    const judged = own.map((jvm): [RunningJvm, Verdict] => {
      const isInStep = jvm.control.samplingOff === isStopped(this.stoppedServices, jvm.service);
      return [jvm, outOfReach(jvm) ?? (isInStep ? ['applied', ''] : ['pending', UNCONFIRMED])];
    });
    return reachOf(judged, limit);
  }

  private judge({ service, control }: RunningJvm, rule: ParsedRule, winners: Winners<ParsedRule>): Verdict {
    if (isStopped(this.stoppedServices, service)) return STOPPED;
    const { isWholly, reason } = overridden(rule, winners);
    if (isWholly) return ['overridden', reason];
    if (control.revision !== this.state.revision) return ['pending', UNCONFIRMED];
    const remarks = control.remarks.filter(({ ruleIds }) => ruleIds.includes(rule.id));
    const reasons = [...remarks.map(({ text }) => text), reason].filter(Boolean).join('\n');
    return [remarks.some(({ isRefusal }) => isRefusal) ? 'refused' : 'applied', reasons];
  }
}
