// Small apps, each with one ordinary mistake. Usage: apps NAME [mended]
package main

import (
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

const url = "http://shop.test"

var mended = len(os.Args) > 2

func check(response *http.Response, err error) error {
	if err == nil && response.StatusCode != 200 {
		return errors.New(response.Status)
	}
	return err
}

func retrying(tries int, send func() error) error {
	err := send()
	for number := 1; err != nil && number != tries; number++ {
		time.Sleep(20 * time.Millisecond << (number % 3))
		err = send()
	}
	return err
}

func post(path string, body io.Reader) error {
	request, _ := http.NewRequest("POST", url+path, body)
	if mended {
		request.Header.Set("Idempotency-Key", path)
	}
	return check(http.DefaultClient.Do(request))
}

var apps = map[string]func() error{
	"for_ever": func() error {
		tries := map[bool]int{true: 3, false: -1}[mended]
		return retrying(tries, func() error { return check(http.Get(url + "/health")) })
	},
	"starts_over": func() error {
		return retrying(3, func() error {
			if err := post("/orders", strings.NewReader("tea")); err != nil {
				return err
			}
			return check(http.Get(url + "/receipt"))
		})
	},
	"any_status": func() error {
		var response *http.Response
		err := retrying(3, func() (err error) {
			if response, err = http.Get(url + "/config"); mended {
				err = check(response, err)
			}
			return err
		})
		return check(response, err)
	},
	"spent_body": func() error {
		body := strings.NewReader("report")
		return retrying(3, func() error {
			if mended {
				body.Seek(0, io.SeekStart)
			}
			return post("/uploads", body)
		})
	},
}

func main() {
	if err := apps[os.Args[1]](); err != nil {
		log.Fatal(err)
	}
}
