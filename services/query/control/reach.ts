import {
  combineRules,
  EVERY_SERVICE,
  isStopped,
  PROBES_NOT_ALLOWED,
  type RuleSettings,
  turnsOff,
  type Winners,
} from '../../../profile/control/rules.ts';
import { choicesOf, isChange } from '../../../profile/control/type-lists.ts';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { groupBy } from '../../../profile/lists.ts';
import { SAMPLERS } from '../../../profile/profile-types.ts';
import { type Matcher, matchesAll, parseSelector } from '../../../profile/selector.ts';
import type { RunningJvm } from '../../../store/agents.ts';
import type { ControlState, StoredRule } from '../../../store/control/stored-rules.ts';
import { type Reach, STANDINGS, type Standing, type TypeOff } from '../api/rules-schema.ts';

type Verdict = [standing: Standing, reason: string];
type ParsedRule = StoredRule & { matchers: Matcher[] };

const STOPPED: Verdict = ['switched-off', 'The rule waits until sampling is resumed'];
const UNCONFIRMED = 'It has not yet confirmed the latest change';

function pickerOf(jvm: RunningJvm): (rule: { matchers: Matcher[] }) => boolean {
  const labels = { ...jvm.labels, [SERVICE_LABEL]: jvm.service };
  return ({ matchers }) => matchesAll(matchers, labels);
}

function outOfReach({ silence, control }: RunningJvm): Verdict | undefined {
  if (silence) return ['unknown', silence];
  return control.obstacle ? ['cannot', control.obstacle] : undefined;
}

function overridden(rule: ParsedRule, winners: Winners<ParsedRule>): { isWholly: boolean; reason: string } {
  const settings = [
    ...Array.from(choicesOf(rule.types).keys(), (type) => {
      const winner = winners.types.get(type);
      return { name: winner?.types.some(isChange) ? type : 'the types', winner };
    }),
    ...Object.keys(rule.intervals).map((type) => ({
      name: `the ${type} interval`,
      winner: winners.intervals.get(type),
    })),
  ];
  const lost = settings.filter(({ winner }) => winner !== rule);
  return {
    isWholly: lost.length === settings.length && rule.probes.length === 0,
    reason: [...new Set(lost.map(({ name, winner }) => `Rule ${winner?.id} sets ${name}`))].join('. '),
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

function typesLeftOut(rule: RuleSettings, jvm: RunningJvm): string[] {
  return outOfReach(jvm) ? [] : jvm.control.types.filter((type) => turnsOff(rule, type));
}

/** A list of types is easily taken for an addition, so whoever gives one is told what it ends. */
export function typeWarnings(rule: RuleSettings, jvms: RunningJvm[]): string[] {
  const matchers = parseSelector(rule.selector);
  const ended = jvms.filter((jvm) => pickerOf(jvm)({ matchers })).flatMap((jvm) => typesLeftOut(rule, jvm));
  const phrases = SAMPLERS.flatMap(({ name: type }) => {
    const count = ended.filter((each) => each === type).length;
    return count > 0 ? `${type} in ${count} ${count === 1 ? 'JVM' : 'JVMs'}` : [];
  });
  const advice = rule.types.some(isChange) ? '' : ' To add a type and keep the others, write it as +TYPE.';
  return phrases.length > 0 ? [`This rule turns off ${phrases.join(', ')}.${advice}`] : [];
}

/** The JVMs that a rule would pick, and what is known beforehand of how they would take it. */
export function previewReach(rule: RuleSettings, stopped: string[], jvms: RunningJvm[], limit: number): Reach {
  const matchers = parseSelector(rule.selector);
  const foresee = (jvm: RunningJvm): Verdict => {
    if (rule.probes.length > 0 && !jvm.control.allowsProbes) return ['refused', PROBES_NOT_ALLOWED];
    if (isStopped(stopped, jvm.service)) return STOPPED;
    const leftOut = typesLeftOut(rule, jvm);
    return ['pending', leftOut.length > 0 ? `It will stop sampling ${leftOut.join(', ')}` : ''];
  };
  const picked = jvms.filter((jvm) => pickerOf(jvm)({ matchers }));
  const judged = picked.map((jvm): [RunningJvm, Verdict] => [jvm, outOfReach(jvm) ?? foresee(jvm)]);
  return { ...reachOf(judged, limit), warnings: typeWarnings(rule, picked) };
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
      const isOff = jvm.control.samplingOff;
      const isInStep = isOff === isStopped(this.stoppedServices, jvm.service);
      // One that this daemon cannot steer may have been stopped by another, or at its start.
      if (isOff && isInStep && !jvm.silence) return [jvm, ['applied', '']];
      return [jvm, outOfReach(jvm) ?? (isInStep ? ['applied', ''] : ['pending', UNCONFIRMED])];
    });
    return reachOf(judged, limit);
  }

  /** For each service, the default types that a rule leaves out in some of its JVMs. */
  typesOff(): (TypeOff & { ruleId: number })[] {
    const running = this.jvms.filter(({ silence }) => !silence);
    const byService = groupBy(running, ({ service }) => service);
    return this.state.rules.flatMap((rule) =>
      SAMPLERS.filter(({ name, isOnByDefault }) => isOnByDefault && turnsOff(rule, name)).flatMap(({ name: type }) => {
        const decided = (this.picked.get(rule.id) ?? []).filter(
          ({ jvm, winners }) => winners.types.get(type)?.id === rule.id && !outOfReach(jvm),
        );
        return Array.from(
          groupBy(decided, ({ jvm }) => jvm.service),
          ([service, { length: jvms }]) => {
            return { service, type, ruleId: rule.id, jvms, serviceJvms: byService.get(service)?.length ?? 0 };
          },
        );
      }),
    );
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
