package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"
)

// task is the state of a call that goes on after its request was answered.
type task struct {
	Status         string                  `json:"status"`
	StatusMessage  string                  `json:"statusMessage"`
	PollIntervalMs float64                 `json:"pollIntervalMs"`
	Result         json.RawMessage         `json:"result"`
	Error          json.RawMessage         `json:"error"`
	InputRequests  map[string]inputRequest `json:"inputRequests"`

	raw json.RawMessage
}

// startedTask gives the id of the task that a result stands for, in either era's form.
func startedTask(result *callResult) string {
	if len(result.Content) > 0 && result.ResultType != "task" {
		return ""
	}
	var handle struct {
		TaskID string
		Task   struct{ TaskID string }
	}
	_ = json.Unmarshal(result.raw, &handle)
	if result.ResultType == "task" {
		return handle.TaskID
	}
	return handle.Task.TaskID
}

func taskRequest(method, id string) request {
	return request{method: method, params: object{"taskId": id}, name: id, harmless: method != "tasks/update"}
}

// askAboutTask treats a refusal as an error: it speaks of the question, and
// says nothing of how the task ended.
func (c *Client) askAboutTask(ctx context.Context, req request) (*task, error) {
	m, err := c.ask(ctx, req)
	if err == nil && m.failed() {
		err = decodeError(m.Error)
	}
	state := &task{}
	if err == nil {
		state.raw, err = m.Result, json.Unmarshal(m.Result, state)
	}
	if err != nil {
		return nil, fmt.Errorf("lost track of the call's task: %s: %w", req.method, err)
	}
	return state, nil
}

func (c *Client) cancelTask(id string) {
	c.sendCancellation(func(ctx context.Context) { _, _ = c.askOnce(ctx, taskRequest("tasks/cancel", id)) })
}

// awaitLegacyTask waits for a task of 2025-11-25, where tasks/result blocks
// and the server's questions arrive as requests meanwhile.
func (c *Client) awaitLegacyTask(ctx context.Context, id string) (Reply, error) {
	m, err := c.ask(ctx, taskRequest("tasks/result", id))
	if err != nil {
		c.cancelTask(id)
		return Reply{}, fmt.Errorf("lost track of the call's task: tasks/result: %w", err)
	}
	if !m.failed() {
		return c.reply(c.decodeResult(m.Result)), nil
	}
	// The error is the call's own only if the task is known and over.
	state, err := c.askAboutTask(ctx, taskRequest("tasks/get", id))
	if err != nil {
		return Reply{}, err
	}
	if state.Status == "working" || state.Status == "input_required" {
		c.cancelTask(id)
		return Reply{}, fmt.Errorf("lost track of the call's task: tasks/result: %w", decodeError(m.Error))
	}
	return errorReply(m.Error), nil
}

// pollTask follows a task of the modern revision's extension to its end.
func (c *Client) pollTask(ctx context.Context, id string) (Reply, error) {
	over := false
	defer func() {
		if !over {
			c.cancelTask(id)
		}
	}()
	supplied := object{}
	for {
		state, err := c.askAboutTask(ctx, taskRequest("tasks/get", id))
		if err != nil {
			return Reply{}, err
		}
		over = state.Status == "completed" || state.Status == "failed" || state.Status == "cancelled"
		switch {
		case over && present(state.Error):
			return errorReply(state.Error), nil
		case over && present(state.Result):
			return c.reply(c.decodeResult(state.Result)), nil
		case over:
			text := cmp.Or(state.StatusMessage, "task "+state.Status)
			return Reply{IsError: state.Status != "completed", Text: text, Raw: state.raw}, nil
		}

		// A poll may show a question again after it was answered.
		maps.DeleteFunc(state.InputRequests, func(key string, _ inputRequest) bool { return supplied[key] != nil })
		responses, unmet := c.supply(ctx, state.InputRequests)
		if unmet != "" {
			return unmetReply(unmet, state.raw), nil
		}
		if len(responses) > 0 {
			maps.Copy(supplied, responses)
			update := taskRequest("tasks/update", id)
			update.params["inputResponses"] = responses
			if _, err := c.askAboutTask(ctx, update); err != nil {
				return Reply{}, err
			}
		}
		interval := min(max(cmp.Or(state.PollIntervalMs, 250), 10), 60_000)
		if err := c.sleep(ctx, time.Duration(interval)*time.Millisecond); err != nil {
			return Reply{}, err
		}
	}
}
