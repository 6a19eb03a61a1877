-- One row. Every change to rules or stops locks it and counts up, so ingest need only poll this number.
create table control_revision (
  is_only_row boolean primary key default true check (is_only_row),
  revision bigint not null
);
insert into control_revision (revision) values (1);

create table rules (
  id int generated always as identity primary key,
  -- The revision that last saved it. Later rules win over earlier ones.
  revision bigint not null,
  saved_ms bigint not null,
  expires_ms bigint,
  -- RuleSettings in profile/rules.ts.
  settings jsonb not null,
  note text not null
);

-- When sampling was switched off. Ended stops are kept, to explain the gaps that they left in graphs.
create table sampling_stops (
  -- A name, or * for every service. The service need not have sent a profile yet.
  service text not null,
  from_ms bigint not null,
  to_ms bigint,
  note text not null
);
create unique index sampling_stops_in_force on sampling_stops (service) where to_ms is null;

create table control_log (
  id bigint generated always as identity primary key,
  at_ms bigint not null,
  action text not null,
  -- The rule's id, or the service.
  subject text not null,
  detail text not null,
  note text not null,
  address text not null
);
