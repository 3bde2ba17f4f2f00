"""A run's report over HTTP."""

from grids import ring


def test_a_report_is_a_file_in_either_language_that_an_observer_may_save(serve, open_site):
    served = serve(site := open_site(ring()))
    site.fault("line:1")
    url, observer = f"/api/runs/{site.run('fdir').id}/report", served.client_for("ann", "observer")
    english, chinese = observer.get(url), observer.get(url, params={"language": "zh"})
    assert english.headers["content-type"] == "text/html; charset=utf-8"
    assert english.headers["content-disposition"] == "attachment"
    assert ("Incident report" in english.text, "事故报告" in chinese.text) == (True, True)
    refused = observer.get(f"{url}?language=fr"), observer.get("/api/runs/none/report")
    assert [each.status_code for each in refused] == [422, 404]
