from opening import office


def test_today():
    assert office("Europe/Paris") in ("open", "closed")


def test_other_days(mcpreel):
    mcpreel.stub(tool="get_current_time", arguments={"timezone": "Asia/Tokyo"}, json={"day_of_week": "Sunday"})
    mcpreel.stub(tool="get_current_time", arguments={"timezone": "Europe/Paris"}, tool_error="the clock is down")
    assert (office("Asia/Tokyo"), office("Europe/Paris")) == ("closed", "unknown")
