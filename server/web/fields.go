package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy"
)

var (
	errMediaType = errors.New("a body must be application/json or application/x-www-form-urlencoded")
	errForm      = errors.New("the parameters are not URL-encoded; a % or ; in a value must be %25 or %3B")
	errJSON      = errors.New("the body must be one JSON object whose values are strings, numbers, booleans or null")
)

// request is what a caller asks /v1/check to decide. Errors name parameters but
// never quote their values.
type request struct {
	fields  []string // name=value
	cost    int64
	hasCost bool
	header  http.Header
	host    string // which net/http keeps apart from the other headers
}

// readRequest takes parameters from both the query and the body.
func readRequest(r *http.Request) (request, error) {
	q := request{cost: 1, header: r.Header, host: r.Host}
	if err := q.addForm(r.URL.RawQuery); err != nil {
		return q, err
	}
	if r.ContentLength == 0 {
		return q, nil
	}
	body, err := io.ReadAll(r.Body)
	if err != nil || len(body) == 0 {
		return q, err
	}
	switch mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType {
	case "application/json":
		err = q.addJSON(body)
	case "application/x-www-form-urlencoded":
		err = q.addForm(strings.TrimRight(string(body), "\r\n"))
	default:
		err = errMediaType
	}
	return q, err
}

// addForm reads what url.ParseQuery does, without building its map.
func (q *request) addForm(text string) error {
	q.fields = slices.Grow(q.fields, min(strings.Count(text, "&")+1, policy.MaxFields))
	for pair := range strings.SplitSeq(text, "&") {
		if pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(name)
		value, valueErr := url.QueryUnescape(value)
		if nameErr != nil || valueErr != nil || strings.Contains(pair, ";") {
			return errForm
		}
		if err := q.add(name, value); err != nil {
			return err
		}
	}
	return nil
}

// addJSON reads tokens, so that a number keeps its digits and a name that is
// given twice is noticed.
func (q *request) addJSON(body []byte) error {
	tokens := json.NewDecoder(bytes.NewReader(body))
	tokens.UseNumber()
	if first, _ := tokens.Token(); first != json.Delim('{') || !json.Valid(body) {
		return errJSON
	}
	for tokens.More() {
		name, _ := tokens.Token() // the text is valid
		switch value, _ := tokens.Token(); value.(type) {
		case nil:
		case json.Delim:
			return errJSON
		default:
			if err := q.add(fmt.Sprint(name), fmt.Sprint(value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// add takes a parameter. A proxy that cannot escape a client's bytes into a URL
// passes them in a header, which a parameter such as api_key:header names. No
// other header is read, so a client cannot bring fields of its own.
func (q *request) add(parameter, value string) (err error) {
	name, source, _ := strings.Cut(parameter, ":")
	switch source {
	case "", "text":
	case "header", "path":
		values := q.header.Values(value)
		if strings.EqualFold(value, "Host") && q.host != "" {
			values = []string{q.host}
		}
		if len(values) == 0 {
			return nil
		}
		if len(values) > 1 {
			return fmt.Errorf("the header for field %.128q is given twice", name)
		}
		if value = values[0]; source == "path" {
			if value, err = cleanPath(value); err != nil {
				return fmt.Errorf("the path for field %.128q is not URL-encoded", name)
			}
		}
	default:
		return fmt.Errorf("in parameter %.128q, only :header, :path or :text may follow the name", parameter)
	}
	switch {
	case strings.Contains(name, "="):
		return errors.New("a field's name cannot hold =")
	case source != "text" && strings.EqualFold(name, "cost"):
		return q.setCost(value)
	}
	q.fields = append(q.fields, name+"="+value)
	return nil
}

func (q *request) setCost(text string) (err error) {
	if q.hasCost {
		return errors.New("cost is given twice")
	}
	q.hasCost = true
	if q.cost, err = strconv.ParseInt(text, 10, 64); err != nil || q.cost < 0 {
		return errors.New("cost takes a whole number that is not negative")
	}
	return nil
}

// origin starts a target that is a whole URL, as some proxies send.
var origin = regexp.MustCompile(`^(?i:https?)://[^/]*`)

// cleanPath returns the path that a web server routes a request target by, so
// that //login and /%6Cogin?x do not slip past a rule for /login.
func cleanPath(target string) (string, error) {
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		target = target[:end]
	}
	decoded, err := url.PathUnescape(target[len(origin.FindString(target)):])
	if err != nil {
		return "", err
	}
	cleaned := path.Clean("/" + decoded)
	if _, last := path.Split(decoded); cleaned != "/" && (last == "" || last == "." || last == "..") {
		cleaned += "/"
	}
	return cleaned, nil
}
