-- What people and deploy scripts mark on a service's timeline.
create table notes (
  service_id integer not null,
  id bigint generated always as identity,
  at_ms bigint not null,
  text text not null,
  -- A selector that contradicts one of these does not show the note.
  labels jsonb not null,
  -- The name of the token that wrote it.
  author text not null,
  primary key (service_id, id)
);
create index notes_by_time on notes (service_id, at_ms);
