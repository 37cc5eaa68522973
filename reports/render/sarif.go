package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/guardproof/guardproof/reports"
)

// The part of SARIF 2.1.0 that is written.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name    string      `json:"name"`
				Version string      `json:"version"`
				Rules   []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations [1]struct {
			Successful    bool          `json:"executionSuccessful"`
			Notifications []sarifNotice `json:"toolExecutionNotifications,omitempty"`
		} `json:"invocations"`
		Results []sarifResult `json:"results"`
		// A pass is no result, since code scanning would show it as an alert.
		Properties struct {
			Scopes   map[string]reports.Scope `json:"scopes"`
			Measured []reports.Measured       `json:"measured,omitempty"`
		} `json:"properties"`
	}
	sarifRule struct {
		ID    string    `json:"id"`
		Short sarifText `json:"shortDescription"`
		Full  sarifText `json:"fullDescription"`
		Help  sarifText `json:"help"`
	}
	sarifNotice struct {
		Level      string            `json:"level"`
		Message    sarifText         `json:"message"`
		Locations  []sarifLocation   `json:"locations,omitempty"`
		Properties map[string]string `json:"properties,omitempty"`
	}
	sarifResult struct {
		RuleID string `json:"ruleId"`
		sarifNotice
		Fingerprints map[string]string `json:"partialFingerprints"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
)

// SARIF writes a result for each claim that failed or could not be judged, so that a reader does not take
// a missing result for a fix. GitHub refuses a run marked unsuccessful, so only one in which nothing ran is.
func SARIF(w io.Writer, report *reports.Report) error {
	run := sarifRun{Results: []sarifResult{}}
	driver, invocation := &run.Tool.Driver, &run.Invocations[0]
	driver.Name, driver.Version, driver.Rules = "guardproof", report.Guardproof, []sarifRule{}
	run.Properties.Scopes = map[string]reports.Scope{}
	for i, items := range newView(report).items {
		suite := &report.Suites[i]
		run.Properties.Measured = append(run.Properties.Measured, suite.Measured...)
		if suite.Error != "" {
			invocation.Notifications = append(invocation.Notifications, sarifNotice{"warning", sarifSays(suite.Error), sarifAt(reports.Position{File: suite.File}), nil})
		}
		for _, it := range items[:len(suite.Claims)] {
			if !it.Claim.Scope.IsZero() {
				run.Properties.Scopes[sarifID(it)] = it.Claim.Scope
			}
			if it.Verdict == reports.Fail || it.Verdict == reports.Inconclusive {
				rule, result := sarifClaim(it)
				driver.Rules, run.Results = append(driver.Rules, rule), append(run.Results, result)
			}
		}
	}
	invocation.Successful = !report.Summary.NothingRan()
	return writeJSON(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func sarifClaim(it item) (sarifRule, sarifResult) {
	claim := it.Claim
	id := sarifID(it)
	level, title := "error", "Safety claim not enforced: "
	grades := fmt.Sprintf("Claimed %s, measured %s.", claim.Claimed, cmp.Or(claim.Grade.String(), "nothing"))
	if it.Verdict == reports.Inconclusive {
		level, title, grades = "warning", "Safety claim not judged: ", fmt.Sprintf("Claimed %s, and inconclusive.", claim.Claimed)
	} else if it.Known {
		level = "warning"
	}
	rule := sarifRule{
		ID:    id,
		Short: sarifSays(title + it.ID),
		Full:  sarifSays(cmp.Or(claim.Says, it.ID)),
		Help:  sarifSays(joined("\n", it.Next, labelled("Rerun it alone: ", it.Rerun()), grades)),
	}
	return rule, sarifResult{
		RuleID:       id,
		sarifNotice:  sarifNotice{level, sarifSays(joined(" ", grades, it.Reason)), sarifAt(it.At), sarifProperties(it)},
		Fingerprints: map[string]string{"claim/v1": fmt.Sprintf("%x", sha256.Sum256([]byte(id)))},
	}
}

func sarifID(it item) string { return oneLine(it.Suite.Name + "/" + it.ID) }

func sarifProperties(it item) map[string]string {
	properties := map[string]string{"claimed": it.Claim.Claimed.String(), "grade": it.Claim.Grade.String(), "evidence": detailText(it)}
	if it.Paste != "" {
		properties["paste"] = it.Paste
	}
	return properties
}

// sarifSays escapes what SARIF would read as a placeholder or a link.
func sarifSays(text string) sarifText {
	return sarifText{strings.NewReplacer("{", "{{", "}", "}}", `\`, `\\`, "[", `\[`, "]", `\]`).Replace(visible(cut(text, textLimit)))}
}

func sarifAt(at reports.Position) []sarifLocation {
	if at.File == "" {
		return nil
	}
	uri := url.URL{Path: repositoryPath(at.File)}
	if filepath.IsAbs(uri.Path) {
		uri = url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(uri.Path, "/")}
	}
	var location sarifLocation
	location.Physical.Artifact.URI, location.Physical.Region.StartLine = uri.String(), max(1, at.Line)
	return []sarifLocation{location}
}
