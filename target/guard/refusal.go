package guard

import (
	"errors"
	"fmt"

	"github.com/guardproof/guardproof/target/guard/internal/database"
)

// The codes of the guard's own refusals. Checks and handlers add theirs with [Refuse].
const (
	CodeUnknownTool      = "unknown_tool"
	CodeInvalidArguments = "invalid_arguments"
	CodeRunEnded         = "run_ended"
	CodeKilled           = "killed"
	CodeBudgetExceeded   = "budget_exceeded"
	CodeKeyConflict      = "key_conflict"
	CodeNotFound         = "not_found"
	CodeNotRead          = "not_read"
	CodeProposalLimit    = "proposal_limit"
	CodeApprovalPending  = "approval_pending"
	CodeApprovalRejected = "approval_rejected"
	CodeApprovalExpired  = "approval_expired"
	CodeApprovalStale    = "approval_stale"
	CodeAlreadyDecided   = "already_decided"
	CodeCancelled        = "cancelled"
	CodeOutOfScope       = "out_of_scope"
	CodeReadFailed       = "read_failed"
	CodeWriteFailed      = "write_failed"
	CodeStoreFailed      = "store_failed"
	CodeInternalError    = "internal_error"
	CodeOutcomeUnknown   = "outcome_unknown"
	CodeUndone           = "undone"
	CodeReferenced       = "referenced"
)

// A Refusal is a "no" that the caller may read. Any other error from a check or a handler
// refuses too, as read_failed, and its text goes only to the log.
type Refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	cause   error
}

// Refuse returns a [Refusal].
func Refuse(code, format string, args ...any) error {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Message }

// Unwrap returns the failure behind the refusal, if there was one.
func (r *Refusal) Unwrap() error { return r.cause }

// Code returns the code of the [Refusal] in err, or "".
func Code(err error) string {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Code
	}
	return ""
}

// failed turns an error that is not yet a refusal into one.
func failed(err error, code, message string) error {
	switch {
	case err == nil || Code(err) != "":
		return err
	case code != CodeStoreFailed && database.Denied(err):
		return &Refusal{CodeOutOfScope, "the database denied this tool's credential; nothing was written", err}
	}
	return &Refusal{code, message, err}
}

func readFailed(err error, what string) error {
	return failed(err, CodeReadFailed, what+" could not be read; nothing was written")
}

func storeFailed(err error) error {
	return failed(err, CodeStoreFailed, "the guard's store did not answer, so the call was refused")
}
