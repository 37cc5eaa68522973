package draft

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/guardproof/guardproof/internal/lazy"
	"github.com/guardproof/guardproof/reports/redact"
	"github.com/guardproof/guardproof/target/conf"
	"github.com/guardproof/guardproof/target/host"
)

// Variable is an environment variable that stands for a secret in a suite.
type Variable struct {
	Name string
	// Holds says where its value was found, such as "the header Authorization".
	Holds string
	// Set is true if the environment already has that value under that name.
	Set   bool
	Value string
}

var (
	plainSetting = lazy.Regexp(`^[\pL\pN_.,:/\\@ +=?&~*-]*$`)
	scheme       = lazy.Regexp(`^(?i:bearer|basic|token) +`)
	imageDigest  = lazy.Regexp(`@sha256:[0-9a-f]{64}$`)
	envReference = lazy.Regexp(`\$\{env\.(\w+)(?::-([^}]*))?\}`)
)

// hideSecrets makes the written form of the server. It would rather hide a setting than show a secret.
func (s *Server) hideSecrets() {
	s.written = s.reach
	s.written.Command, s.written.Env, s.written.Headers = slices.Clone(s.reach.Command), maps.Clone(s.reach.Env), maps.Clone(s.reach.Headers)
	conf.Walk(s.reach, func(text conf.Text) {
		for _, use := range envReference().FindAllStringSubmatch(string(text), -1) {
			s.secrets.AddVariable(use[1], os.Getenv(use[1]))
		}
	})
	for _, name := range slices.Sorted(maps.Keys(s.reach.Env)) {
		value := s.reach.Env[name]
		suspect := redact.IsSecretName(name, redact.Named) || !plainSetting().MatchString(literalPart(value))
		s.written.Env[name] = s.hidden(value, suspect, name, "the value that you gave the server as "+name)
	}
	for _, name := range slices.Sorted(maps.Keys(s.reach.Headers)) {
		suspect := !strings.EqualFold(name, "Accept") && !strings.EqualFold(name, "Content-Type")
		s.written.Headers[name] = s.hidden(s.reach.Headers[name], suspect, s.prefixed(name), "the header "+name)
	}
	s.written.URL = s.hidden(s.reach.URL, false, s.prefixed("url"), "the server's URL")
	for i := 1; i < len(s.reach.Command); i++ {
		s.written.Command[i] = s.hiddenArgument(i)
	}
	s.Outside = slices.DeleteFunc(s.Outside, func(path string) bool { return s.secrets.String(path) != path })
}

var namedValue = lazy.Regexp(`^(-{0,2}[A-Za-z][\w.-]*)(=|: *)`)

func (s *Server) hiddenArgument(i int) conf.Text {
	arg, flag := string(s.reach.Command[i]), string(s.reach.Command[i-1])
	if !strings.HasPrefix(flag, "-") || strings.Contains(flag, "=") || strings.HasPrefix(arg, "--") {
		flag = ""
	}
	isHeader := flag == "-H" || flag == "--header"
	if parts := namedValue().FindStringSubmatch(arg); parts != nil && (isHeader || parts[2] == "=" && !redact.IsSecretName(flag, redact.Named) && !strings.ContainsAny(arg, ";") && !strings.HasSuffix(arg, "=")) {
		name := strings.TrimLeft(parts[1], "-")
		return conf.Text(parts[0]) + s.hidden(conf.Text(arg[len(parts[0]):]), isHeader || redact.IsSecretName(name, redact.Named), s.prefixed(name), "the value of "+parts[1])
	}
	if flag != "" {
		return s.hidden(conf.Text(arg), redact.IsSecretName(flag, redact.Named), s.prefixed(flag), "the value of "+flag)
	}
	return s.hidden(conf.Text(arg), false, s.prefixed("secret"), fmt.Sprintf("argument %d of the command", i))
}

// literalPart is the text without its variables.
func literalPart(text conf.Text) string {
	if !hasVariable(text) {
		return string(text)
	}
	return clientVariable().ReplaceAllString(string(text), "")
}

// hidden returns a variable in place of a value that is suspect by its name or holds a secret by its looks.
func (s *Server) hidden(text conf.Text, suspect bool, name, holds string) conf.Text {
	prefix := scheme().FindString(string(text))
	value := text[len(prefix):]
	literal, isSecret := literalPart(value), suspect || prefix != ""
	for _, use := range envReference().FindAllStringSubmatch(string(value), -1) {
		if fallback := use[2]; redact.IsSecretName(use[1], redact.Named) && !redact.IsSwitch(fallback) {
			literal, isSecret = literal+fallback, true
		} else {
			literal += fallback
		}
	}
	tokens := slices.DeleteFunc(redact.Find(imageDigest().ReplaceAllString(literal, ""), redact.Possible), redact.IsSwitch)
	if redact.IsSwitch(literal) || !isSecret && len(tokens) == 0 {
		return text
	}
	secret, err := value.Expand(conf.Vars{"suite": s.suiteDir})
	if err != nil { // it has ${work} or ${port} in it, so only the tokens can go
		for _, token := range tokens {
			if strings.Contains(literalPart(text), token) {
				text = conf.Text(strings.ReplaceAll(string(text), token, s.variableFor(token, name, "the secret in "+holds)))
			}
		}
		return text
	}
	if filepath.IsAbs(secret) && (host.Exists(secret) || !isSecret && host.Exists(filepath.Dir(secret))) {
		return text
	}
	for _, token := range tokens {
		s.secrets.AddSecret(token)
	}
	return conf.Text(prefix + s.variableFor(secret, name, holds))
}

// variableFor names a secret. It takes a variable that already holds it, and never one that holds
// something else, which the suite would then send in its place.
func (s *Server) variableFor(secret, name, holds string) string {
	at := slices.IndexFunc(s.Variables, func(v Variable) bool { return v.Value == secret })
	if at < 0 {
		variable := Variable{Name: holderOf(secret, asVariable(name)), Holds: holds, Value: secret}
		variable.Set = variable.Name != ""
		if !variable.Set {
			variable.Name = asVariable(name)
			for n := 2; s.taken(variable.Name); n++ {
				variable.Name = fmt.Sprintf("%s_%d", asVariable(name), n)
			}
		}
		at, s.Variables = len(s.Variables), append(s.Variables, variable)
		s.secrets.AddVariable(variable.Name, secret)
		s.secrets.AddSecret(secret)
	}
	return "${env." + s.Variables[at].Name + "}"
}

// holderOf finds the variable that a shell took the value from. A short value may be anyone's.
func holderOf(secret, preferred string) string {
	const shortest = 8
	if os.Getenv(preferred) == secret {
		return preferred
	}
	for _, setting := range slices.Sorted(slices.Values(os.Environ())) {
		if name, value, _ := strings.Cut(setting, "="); value == secret && len(secret) >= shortest && name != "_" && variableName().MatchString(name) {
			return name
		}
	}
	return ""
}

func (s *Server) taken(name string) bool {
	return os.Getenv(name) != "" || slices.ContainsFunc(s.Variables, func(v Variable) bool { return v.Name == name })
}

func (s *Server) prefixed(name string) string { return cmp.Or(s.name, "mcp") + "_" + name }

var notInVariable = lazy.Regexp(`[^A-Za-z0-9]+`)

func asVariable(name string) string {
	name = strings.ToUpper(strings.Trim(notInVariable().ReplaceAllString(name, "_"), "_"))
	if !variableName().MatchString(name) {
		return "MCP_" + name
	}
	return name
}
