-- The selector of the rule that an entry is about, which decides whether a token for some services sees it.
-- Empty for stops.
alter table control_log add column selector text not null default '';

-- A detail starts with the selector: braces, with no closing one between them but in quotes.
update control_log
set selector = coalesce(substring(detail from $$^\s*\{(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|[^}"'`])*\}$$), '')
where action not in ('stopped', 'resumed');
