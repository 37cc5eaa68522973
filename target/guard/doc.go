// Package guard serves MCP tools over a SQL database, with their limits enforced by the server.
//
// Declare each tool as a [Read] or a [Write], list them in a [Config], and call [Open], which
// rejects an unsafe definition. Then serve with [Guard.ServeStdio] or [Guard.ServeListener].
//
// A write handler does not write. It returns a [Change]: the exact fields of one row. The guard
// shows that change to the approver, journals the prior values, applies it under the tool's own
// credential, and answers with the row as stored. Every call goes through one pipeline, and a
// step that cannot answer refuses:
//
//	run > kill > budget > catalog > schema > key > checks > approval >
//	checks, kill and budget again > journal > write > result
//
// A [Run] is one job of one agent, with its own mode, budgets, keys and audit [Record]. The
// other methods of [Guard] are the operator's: no tool reaches them. A separate process gets
// them from [Attach].
package guard
