// Package guard serves MCP tools, with their limits enforced by the server.
//
// Declare each tool as a [Read], a [Write] to a SQL database, or an [Effect] in another system.
// List them in a [Config], and call [Open], which rejects an unsafe definition. Then serve with
// [Guard.ServeStdio] or [Guard.ServeListener].
//
// A tool first says exactly what it would write: a [Plan]. The guard shows that plan to the
// approver, journals it, and then has it carried out once. Every call goes through one pipeline,
// and a step that cannot answer refuses:
//
//	run > kill > budget > catalog > schema > key > checks > approval >
//	checks, kill and budget again > journal > write > result
//
// A [Run] is one job of one agent, with its own mode, budgets, keys and audit [Record]. The
// other methods of [Guard] are the operator's: no tool reaches them. A separate process gets
// them from [Attach].
package guard
