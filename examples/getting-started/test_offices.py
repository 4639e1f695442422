from offices import meeting_time, status


def test_meeting():
    assert meeting_time("09:00", "Asia/Tokyo") == "18:00"


def test_status():
    assert status("Asia/Tokyo") in ("open", "closed")
