// A client on the OpenIGTLink library. It sends one TRANSFORM, then prints each message that it receives.
#include <igtlClientSocket.h>
#include <igtlStatusMessage.h>
#include <igtlTransformMessage.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

template <class Message>
typename Message::Pointer read_body(igtl::ClientSocket* socket, igtl::MessageHeader* header) {
  typename Message::Pointer message = Message::New();
  message->SetMessageHeader(header);
  message->AllocatePack();
  socket->Receive(message->GetPackBodyPointer(), message->GetPackBodySize());
  if (!(message->Unpack(/* check the CRC */ 1) & igtl::MessageHeader::UNPACK_BODY)) std::exit(3);
  return message;
}

int main(int, char** argv) {
  igtl::ClientSocket::Pointer socket = igtl::ClientSocket::New();
  if (socket->ConnectToServer("127.0.0.1", std::atoi(argv[1])) != 0) return 2;

  igtl::Matrix4x4 matrix;
  igtl::IdentityMatrix(matrix);
  matrix[0][3] = 1.5, matrix[1][3] = -2.5, matrix[2][3] = 30;
  igtl::TransformMessage::Pointer probe = igtl::TransformMessage::New();
  probe->SetDeviceName("probe");
  probe->SetTimeStamp(1800000000u, 1u << 30);
  probe->SetMatrix(matrix);
  probe->Pack();
  socket->Send(probe->GetPackPointer(), probe->GetPackSize());

  for (;;) {
    igtl::MessageHeader::Pointer header = igtl::MessageHeader::New();
    header->InitPack();
    if (socket->Receive(header->GetPackPointer(), header->GetPackSize()) != header->GetPackSize()) return 0;
    header->Unpack();
    unsigned seconds, fraction;
    header->GetTimeStamp(&seconds, &fraction);
    std::printf("%s\t%s\t%.6f\t", header->GetDeviceType(), header->GetDeviceName(), seconds + fraction / 4294967296.0);
    if (std::strcmp(header->GetDeviceType(), "TRANSFORM") == 0) {
      read_body<igtl::TransformMessage>(socket, header)->GetMatrix(matrix);
      for (int i = 0; i < 12; ++i) std::printf("%g ", matrix[i / 4][i % 4]);
    } else {
      auto status = read_body<igtl::StatusMessage>(socket, header);
      std::printf("%d\t%d\t%s\t%s", status->GetCode(), int(status->GetSubCode()), status->GetErrorName(),
                  status->GetStatusString());
    }
    std::puts("");
    std::fflush(stdout);
  }
}
