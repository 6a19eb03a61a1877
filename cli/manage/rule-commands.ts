import { type Command, Option } from 'commander';
import { splitTypes } from '../../profile/control/type-lists.ts';
import { SAMPLER_LIST } from '../../profile/profile-types.ts';
import { parseDurationMs, SECOND_MS } from '../../profile/time.ts';
import { withApiAccess } from '../access-options.ts';
import { examples } from '../host/host-commands.ts';
import { wholeNumber } from '../options.ts';
import { addRule, listRules, removeRule, showLog, showRule, switchSampling } from './edit-rules.ts';

const ruleId = wholeNumber(1, 2 ** 31 - 1);

function apiCommand(parent: Command, name: string, description: string, isDefault = false): Command {
  const command = parent.command(name, { isDefault }).description(description);
  return withApiAccess(command, 'read, or admin for a change').option('--json', "print the API's answer");
}

function listOption(
  flags: string,
  description: string,
  split = (text: string): string[] => text.split(/[,;]/),
): Option {
  const add = (text: string, items: string[] = []): string[] => [...items, ...split(text).filter(Boolean)];
  return new Option(flags, description).argParser(add);
}

function waitOption(): Option {
  return new Option('--wait <duration>', 'how long to wait for the JVMs to confirm')
    .argParser(parseDurationMs)
    .default(10 * SECOND_MS, '10s');
}

function revisionOption(): Option {
  const description = 'refuse if the rule has been saved since "rules show" gave this revision';
  return new Option('--revision <number>', description).argParser(wholeNumber(1, Number.MAX_SAFE_INTEGER));
}

function addSwitchCommand(program: Command, name: string, description: string, sampling: 'on' | 'off'): void {
  apiCommand(program, name, description)
    .argument('[service]', 'its name')
    .option('--all', 'the whole fleet')
    .option('--note <text>', 'why, for the log and the dashboard')
    .addOption(waitOption())
    .addHelpText('after', examples(`fleetflame ${name} checkout`, `fleetflame ${name} --all --note 'incident 214'`))
    .action((service, flags) => switchSampling(sampling, service, flags));
}

export function addRuleCommands(program: Command): void {
  const rules = program
    .command('rules')
    .description('change what running JVMs sample, with no restart')
    .addHelpText(
      'after',
      `
Where rules overlap, the one saved last wins each setting, and probes add up.
${examples(
  `fleetflame rules add '{service_name="checkout"}' --types +live_native --expires 1h`,
  `fleetflame rules add '{env="prod"}' --interval cpu=20ms --preview`,
  `fleetflame rules add '{host="web-1"}' --probe 'com.shop.Cart.*'`,
  'fleetflame rules show 3',
)}`,
    );
  apiCommand(rules, 'list', 'list the rules and stops, and how many JVMs follow each', true).action(listRules);
  apiCommand(rules, 'add', 'add a rule')
    .argument('<selector>', 'the JVMs to steer, such as {service_name="checkout"}; {} is all of them')
    .addOption(
      listOption(
        '--types <types>',
        `+TYPE adds one and -TYPE takes one away; a plain list is all that they sample, out of ${SAMPLER_LIST}`,
        splitTypes,
      ),
    )
    .addOption(listOption('--interval <type=value>', 'such as cpu=20ms or alloc=1m; may be repeated'))
    .addOption(listOption('--probe <pattern>', 'count the calls of these methods; may be repeated'))
    .option('--expires <when>', 'a duration, a time or never (default: 15m with a probe, else never)')
    .option('--note <text>', 'why, for the log and the dashboard')
    .option('--replace <id>', 'save it in place of this rule', ruleId)
    .addOption(revisionOption())
    .option('--preview', 'only check it, and list the JVMs that it picks')
    .addOption(waitOption())
    .action(addRule);
  apiCommand(rules, 'show', 'list the JVMs that a rule picks, and whether each has applied it')
    .argument('<id>', 'as "fleetflame rules" shows it', ruleId)
    .action(showRule);
  apiCommand(rules, 'remove', 'remove a rule')
    .argument('<id>', 'as "fleetflame rules" shows it', ruleId)
    .addOption(revisionOption())
    .action(removeRule);
  apiCommand(rules, 'log', 'list the changes to rules and stops, newest first')
    .option('--limit <count>', 'most changes to list', wholeNumber(1, 10_000), 50)
    .action(showLog);
  addSwitchCommand(program, 'stop', 'switch off all sampling in a service or the whole fleet', 'off');
  addSwitchCommand(program, 'resume', 'switch sampling on again after "stop"', 'on');
}
