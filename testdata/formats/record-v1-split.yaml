apiVersion: v1
items:
- apiVersion: v1
  data:
    release: SDRzSUFBQUFBQUFFLzh4VXphN3JOQkIrRld2dTFnMU8waVpOMkZ5Sk5Sc3VzT0NlbzZPSlBXbXNwclpsTzBWVmxYZEhUazlhYnVFZ1ZvaGRNdjZaejkvUFhNSGdpYUNGTUZnSGZQa0xEdVdmU21meVFWc0RiY0ZCbTk1Q2U0VmUreERmRkxuUlhraEJDNFVvcW8zSU42TDRXWlN0MkxaaTl4dHdHREg4bTIyS2d2VGF4YVVOL09JT0hoVXhhVTl1cEVqQUlVU01VNEFXN2kxbkRuSkFIeE9hRTBWVUdERjl2ei9IaldqOFpJQS80SVBJUkNhQUF6cjM2L29tU1AvRzJJaXBlVWczdkIvTkZKMi9jeU5LR3V5b3lFTUwwVStVR3FQVGp3dk9CY3d6aHhNYTNWT0kwTUluOW43RlJnNlRPYkp6enJRNWs0bldYOWFsYkZuS3pubVdpTS9PUlNaRTA5V05xQ29odXFyYjFleTVVTWt5NzFHVlcxS0N1cjNDUmhWWWJQdWlKMW5WRXJFdlNSUjFUOVExdUJYN0YvTnA3ZllBc3NJTTY5SmZnVFE5MVgyTlZiWHRzQzQ2Wk04RlZSWjVYaGZZQ05GMUVodlY1T1crYkhMYVYvdDlzeXZ6ZWtzMWJwV1F1NUlLVkMvbTg5cU5CVGZxeU9LZ0EvTWtyVmVzSTRsVElLWWowNEZGYTltSS9rQ3N0NTVaUSt3TFNVL3hlMmJOZUxsZkk5RXdiOGN4bmVwUUhwbjFiRExhaEloTDhTVXBQMWg3RE5CK3ZYdThBdzVIYlpKZmY3Q20xNGNmTVhuZVlSeWdoUzY3NEdtRWI2VDhmTy80WHdLblpKYUVISnluelhTTEE3enlXNXlTcmRzcmhJZytrbnJEWkxrUDRyY202SjkzdVFGRHl2dVhTVW9pUlNwNS9IZlNoeUZDdStPZ0tLWHd6ZGxSUzAwTHJvNTY2Mm1UR041SVQwdDQ0SFhtZDZyWEJDeTBiVzVTUDlpL2FRcDhwZjZEM2F0Wm9mMWZDSEhqNFZtSGxUMlk1MWUrdmlRSjFGdC9TdUxrSEpRKzNFWkQ0bURSRHp6d3hhQS9UV25xZkwzQ3dkdkp3VEtRL3NhamFhdzl6ZVZVU3JZRmZqTU10Ti9ZaGQrUlBYVGxNT25rL3FtQStYVmVKdUY0ZVR0UkhLeUNGa0pBbVA4SUFBRC8vLzFwcDVJU0JnQUE=
  kind: Secret
  metadata:
    labels:
      createdAt: "1767323045"
      name: shop
      owner: helm
      status: deployed
      team: a
      version: "2"
    name: sh.helm.release.v1.shop.v2
    namespace: shop
  type: helm.sh/release.v1
- apiVersion: v1
  data:
    chunk: H4sIAAAAAAAE/4SRQY/UMAyF/8s7R8PMHnPdMxIX9jKqkGncbZjUiRq3CI3y35G7hS7SoL3lJfFnP787hCaGRx1zgdtULdS/u1p5rjEL/JNDlCHD31GVdKnwWOQm+aegOfQjzWqPEysFUrLzTi+JZF4E7qDhfDqfznCgUl7+tIBpkaykMUs1wl56Crx+Kol6HnMKPMND54XRDBAPwPqE1hwmkjhwVWzInWG4Ic8TKfzFIcTXvz9suO1r/v6De90694lq5Qp/vb8be73A4RYlwOM5yxBfP9PDzbXOvSHgr+fubbXwVxC6o/cV4WJ6icHelk0MkVOwMgzomkPiQbPFYAY+nuqLbbMqi77ktEz8nChOj7O9MReDZvkqUapSSvC21+Ywcgq7+I+TLeR/zJjardjxMILOUqFS0q9vE+uYAzxqJbTfAQAA//+3B9HgggIAAA==
  kind: Secret
  metadata:
    labels:
      planrun.dev/chunk-of: shop
      planrun.dev/chunk-revision: "2"
    name: planrun.chunk.v1.shop.v2.009b7906600b6b57
    namespace: shop
  type: planrun.dev/release-chunk.v1
- apiVersion: v1
  data:
    chunk: H4sIAAAAAAAE/3RRzW7iMBB+FevbaxJYjnPd855W2ktToWlicEQytmwnLUJ+92oCFFSpt5lkvl9fIDxZEJLzAdW6pcDd06fFxjR4Ae0qDHLwoAtS5jwnEGY5iX8XlAqd45j152Qz95xZ5xt7GFniLKgebNg222aLChzC/7sEdBfxmfPgJSnDDdr0dtmEkTvr/NjbCEKOs0VRguFBsOxQSoWJZTjYlEGo67qVX+afn2NnyXBz5mlshcMdRWb53Yo6plaMYTIfrZwG6cn88XIYjn85tHJPtd5oLDLcaiLn/SmBXr6qRAVFY00TOLvr9GTpu7ae/yz2VMgqboyz49Qkt1FpMiHaeg7HyL1V/1dvb6u3kVPea/F0QXCc9FlRyquWFsbzfrLZ+R6ElBjlMwAA///Sn+fyDQIAAA==
  kind: Secret
  metadata:
    labels:
      planrun.dev/chunk-of: shop
      planrun.dev/chunk-revision: "2"
    name: planrun.chunk.v1.shop.v2.9fe7f7a664ba72ba
    namespace: shop
  type: planrun.dev/release-chunk.v1
kind: List
