//go:build unix

package host

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestWorldsShareAnInstallOnlyOfTheSameCode(t *testing.T) {
	g := NewWithT(t)
	_, one := setUp(t)
	_, other := setUp(t)
	for _, world := range []*Scratch{one, other} {
		g.Expect(world.WriteFile("server/package.json", nil, false)).To(Succeed())
		g.Expect(world.WriteFile("server.tgz", nil, false)).To(Succeed())
	}
	key := func(s *Scratch, env map[string]string, argv ...string) string {
		c := s.withOwnCopy(Command{Argv: argv, Env: env})
		return s.installKey(append(npxInstall(c.Argv), uvxInstall(c.Argv)...), c)
	}
	for _, argv := range [][]string{
		{"npx", "-y", "./server"}, {"npx", "."}, {"npx", "file:server"}, {"npx", "-p", "server.tgz", "serve"}, {"npx", "--package=file:server.tgz", "serve"},
		{"uvx", "--from", ".[all]", "serve"}, {"uvx", "--find-links=server", "serve"},
	} {
		g.Expect(key(one, nil, argv...)).NotTo(Equal(key(other, nil, argv...)), "%v", argv)
	}
	for _, launcher := range []string{"npx", "uvx"} {
		published := []string{launcher, "sample@latest", "./server"}
		g.Expect(key(one, map[string]string{"PORT": "1"}, published...)).To(Equal(key(other, nil, published...)))
		g.Expect(key(one, map[string]string{"UV_INDEX": "a", "npm_config_tag": "a"}, published...)).NotTo(Equal(key(other, nil, published...)))
	}
}

func TestNpxKeepsACopyForEachSource(t *testing.T) {
	g, s := setUp(t)
	cache := func(env map[string]string, flag string) string {
		return npmSetting(s.withOwnCopy(Command{Argv: []string{"npx", flag, "sample@latest"}, Env: env}).Env, "cache")
	}
	g.Expect(cache(map[string]string{"NPM_CONFIG_LOGLEVEL": "error"}, "-y")).To(BeEmpty())
	g.Expect(cache(map[string]string{"NPM_CONFIG_CACHE": "/own"}, "--tag=next")).To(Equal("/own"))
	caches := map[string]bool{"": true}
	caches[cache(nil, "--tag=next")] = true
	caches[cache(map[string]string{"NPM_CONFIG_REGISTRY": "http://a.example"}, "-y")] = true
	caches[cache(map[string]string{"NPM_CONFIG_REGISTRY": "http://b.example"}, "-y")] = true
	g.Expect(s.WriteFile(".npmrc", []byte("@acme:registry = http://c.example\n"), false)).To(Succeed())
	caches[cache(nil, "-y")] = true
	g.Expect(caches).To(HaveLen(5))
}
