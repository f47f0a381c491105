-- The tables of schema.prisma. In an app, `prisma migrate` makes them.
create type plan as enum ('free', 'pro');
create type access as enum ('full', 'limited');

create table workspaces (
  id text primary key,
  name text not null,
  plan plan not null default 'free'
);

create table roles (
  id text primary key,
  workspace_id text not null references workspaces on delete restrict on update cascade,
  name text not null,
  display_name text not null,
  access access not null default 'limited',
  updated_at timestamp(3) not null,
  unique (workspace_id, name)
);

create table permissions (
  id text primary key,
  name text not null unique
);

create table members (
  id text primary key,
  workspace_id text not null references workspaces on delete restrict on update cascade,
  email text not null,
  role_id text not null references roles on delete restrict on update cascade
);

create table "_PermissionToRole" (
  "A" text not null references permissions on delete cascade on update cascade,
  "B" text not null references roles on delete cascade on update cascade,
  primary key ("A", "B")
);
