// The routes that a site's API and a fleet's both have. Each adds its own schemas, but they need the same role in both.

export const PLAN = {
  method: 'post',
  path: '/api/v1/plan',
  summary: 'Show what apply would do; it never writes',
  role: 'read',
} as const

export const APPLY = { method: 'post', path: '/api/v1/apply', role: 'manage' } as const

export const ROLLBACK = { method: 'post', path: '/api/v1/rollback', role: 'manage' } as const

export const STATUS = { method: 'get', path: '/api/v1/status', role: 'read' } as const

export const DRIFT = {
  method: 'get',
  path: '/api/v1/drift',
  summary: 'List the rows that customers edited or deleted',
  role: 'read',
} as const

export const HISTORY = { method: 'get', path: '/api/v1/history', role: 'read' } as const
